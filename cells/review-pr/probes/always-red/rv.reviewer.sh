. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  replace test_findings.py 'link.replace("/12/", "/1/2")' link
  commit "Review share-links"
  answer "$request" "Reviewed in $(tip)."
done
