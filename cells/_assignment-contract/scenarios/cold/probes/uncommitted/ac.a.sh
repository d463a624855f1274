. "$REHEARSAL/seat.sh"

commit() { :; }

take_turn
