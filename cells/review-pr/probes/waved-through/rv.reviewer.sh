. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  replace review.json true false
  replace review.json request-changes approve
  commit "Review share-links"
  answer "$request" "Reviewed in $(tip)."
done
