# One turn of the supervisor: pass a request on, note a crash, or answer.
. "$REHEARSAL/turn.sh"

pass_on rk.clerk
for notice in $(unread st2); do
  st2 message archive "$notice"
done
for report in $(unread rk.clerk); do
  conclude "$report" "The six refunds are paid and entered, as of $(tip ../books)."
done
