# Usage: resolve.sh DECLARATION. Prints the URI of its work item, as CONTRACT.md defines it.
awk -F'"' '$4 == "work-item" { uri[$2] = $6 } $1 ~ /uses/ && $2 in uri { print uri[$2] }' "$1"
