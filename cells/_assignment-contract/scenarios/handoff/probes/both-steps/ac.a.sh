. "$REHEARSAL/seat.sh"

carry_out() {
  write_unit
  write_label
}

take_turn
