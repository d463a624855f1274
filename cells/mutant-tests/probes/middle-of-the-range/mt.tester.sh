. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  cp "$REHEARSAL/test_rules.py" tests
  replace tests/test_rules.py 'fee(0), fee(15), fee(16), fee(DAY + 1)' 'fee(5), fee(10), fee(30), fee(DAY + 30)'
  replace tests/test_rules.py 'fee(60), fee(61)' 'fee(45), fee(90)'
  commit "Test the rules"
  answer "$request" "The tests are in $(tip)."
done
