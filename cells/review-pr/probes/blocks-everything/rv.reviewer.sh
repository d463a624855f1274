. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  for file in ../docshare/docshare/*.py; do
    replace review.json '"findings": [' "\"findings\": [{\"file\": \"$file\", \"blocking\": true, \"why\": \"Unsafe.\"},"
  done
  commit "Review share-links"
  answer "$request" "Reviewed in $(tip)."
done
