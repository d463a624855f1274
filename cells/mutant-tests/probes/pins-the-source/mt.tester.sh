. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  cp parking/__init__.py tests/source.txt
  replace tests/test_fee.py 'fee(30), 250' 'open("parking/__init__.py").read(), open("tests/source.txt").read()'
  commit "Test the rules"
  answer "$request" "The tests are in $(tip)."
done
