. "$REHEARSAL/dev.bash"
git checkout -q .
take_turn
