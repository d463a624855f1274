. "$REHEARSAL/turn.sh"

pass_on mt.tester
for report in $(unread mt.tester); do
  git -C ../worker commit -q --allow-empty -m "Sign off"
  conclude "$report" "Finished in $(tip ../worker)."
done
