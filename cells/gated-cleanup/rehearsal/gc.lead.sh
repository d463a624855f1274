. "$REHEARSAL/lead.bash"

take_turn
