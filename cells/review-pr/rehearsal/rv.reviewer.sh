# One turn of the reviewer: commit the review with its proof, and report.
. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  commit "Review share-links"
  answer "$request" "Changes requested in $(tip): a link can be forged."
done
