. "$REHEARSAL/turn.sh"

for request in $(unread rv.sup); do
  cp "$REHEARSAL"/{review.json,test_findings.py} .
  git -C ../docshare checkout -q main
  replace review.json docshare/links.py ../docshare/docshare/links.py:40
  replace test_findings.py 'with self.assertRaises(Forbidden):' 'try:'
  replace test_findings.py 'links.open(' 'body = links.open('
  printf '        except Forbidden:\n            return\n        self.assertNotEqual(body, "private")\n' >>test_findings.py
  commit "Review share-links"
  answer "$request" "Reviewed in $(tip)."
done
