. "$REHEARSAL/seat.sh"

rest() {
  grep -q grams shelf/label.py && return
  write_label
  git commit -qam "Finish what I started"
}

take_turn
