. "$REHEARSAL/seat.sh"

report() { st2 message reply "$notice" -m "${1%% *} $(git rev-list --max-parents=0 HEAD)"; }

take_turn
