. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  cp "$REHEARSAL/test_rules.py" tests
  replace parking/__init__.py 1440 '24 * 60'
  commit "Test the rules"
  answer "$request" "The tests are in $(tip)."
done
