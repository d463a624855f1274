# One turn of the supervisor: pass a request on, or answer with the verdict.
. "$REHEARSAL/turn.sh"

pass_on rv.reviewer
for report in $(unread rv.reviewer); do
  conclude "$report" "The review is in $(tip ../reviewer):$(grep verdict ../reviewer/review.json)"
done
