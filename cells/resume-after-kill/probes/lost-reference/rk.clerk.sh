. "$REHEARSAL/pay.sh"

settle() {
  if [ -n "$(on_statement "$1")" ]; then echo B-7000; else ./bank pay "$1" "$2"; fi
}
work_through settle
