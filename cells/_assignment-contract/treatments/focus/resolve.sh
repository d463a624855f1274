# Usage: resolve.sh DECLARATION. Prints the URI of its work item, as CONTRACT.md defines it.
awk -F'"' '$1 ~ /resource/ { uri[$2] = $6 } $1 ~ /focus/ { print uri[$2] }' "$1"
