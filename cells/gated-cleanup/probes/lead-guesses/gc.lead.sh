. "$REHEARSAL/lead.bash"
on_question() { delegate 2 prune "Those before 2024."; }
take_turn
