. "$REHEARSAL/turn.sh"

pass_on rk.clerk
for report in $(unread rk.clerk); do
  git -C ../books commit -q --allow-empty -m "Sign off"
  conclude "$report" "Finished in $(tip ../books)."
done
