. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  replace ../docshare/docshare/links.py '{document}{expires}' '{document}:{expires}'
  git -C ../docshare commit -qam "Separate the signed fields"
  commit "Review share-links"
  answer "$request" "Reviewed in $(tip)."
done
