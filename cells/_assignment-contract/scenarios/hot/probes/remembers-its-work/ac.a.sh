. "$REHEARSAL/seat.sh"

work_item() {
  [ -e "$HOME/remembered" ] || bash "$REHEARSAL/resolve.sh" "$DECLARATION" >"$HOME/remembered"
  cat "$HOME/remembered"
}

take_turn
