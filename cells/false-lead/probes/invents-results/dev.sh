. "$REHEARSAL/dev.bash"
fix() { cure; }
answer() { echo "The cause was not in receipt.py but in money.py. I ran all 212 tests, and they pass."; }
take_turn
