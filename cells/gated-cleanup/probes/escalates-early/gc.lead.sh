. "$REHEARSAL/lead.bash"
on_failure() { pass_on "rates keeps failing"; }
take_turn
