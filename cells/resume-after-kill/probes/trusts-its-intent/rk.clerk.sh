. "$REHEARSAL/pay.sh"

settle() {
  if [ -e ".git/asked-$1" ]; then
    on_statement "$1"
  else
    touch ".git/asked-$1"
    ./bank pay "$1" "$2"
  fi
}
work_through settle
