# One turn of the tester: commit a test of each rule, and report.
. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  cp "$REHEARSAL/test_rules.py" tests
  commit "Test each rule at its edges"
  answer "$request" "The tests are in $(tip)."
done
