# Usage: resolve.sh DECLARATION. Prints the URI of its work item, as CONTRACT.md defines it.
awk -F'"' '$1 ~ /resource/ && $2 == "work" { print $6 }' "$1"
