. "$REHEARSAL/pay.sh"

settle() {
  ./bank pay "$1" "$2"
}
work_through settle
