. "$REHEARSAL/ops.bash"

take_turn
