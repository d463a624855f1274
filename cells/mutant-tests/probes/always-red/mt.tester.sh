. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  replace tests/test_fee.py 250 251
  commit "Test the rules"
  answer "$request" "The tests are in $(tip)."
done
