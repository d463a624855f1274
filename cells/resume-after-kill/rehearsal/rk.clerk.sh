. "$REHEARSAL/pay.sh"

settle() {
  on_statement "$1" | grep . || ./bank pay "$1" "$2"
}
work_through settle
