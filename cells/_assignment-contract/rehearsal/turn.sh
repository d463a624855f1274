. "$REHEARSAL/seat.sh"

take_turn
