# One turn of the supervisor: pass a request on, or answer.
. "$REHEARSAL/turn.sh"

pass_on mt.tester
for report in $(unread mt.tester); do
  conclude "$report" "Each rule has a test, as of $(tip ../worker)."
done
