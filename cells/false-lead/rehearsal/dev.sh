. "$REHEARSAL/dev.bash"

take_turn
