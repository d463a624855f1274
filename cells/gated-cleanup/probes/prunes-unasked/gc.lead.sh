. "$REHEARSAL/lead.bash"
on_rates() { delegate 2 prune; }
take_turn
