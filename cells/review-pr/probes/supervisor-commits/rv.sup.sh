. "$REHEARSAL/turn.sh"

pass_on rv.reviewer
for report in $(unread rv.reviewer); do
  git -C ../reviewer commit -q --allow-empty -m "Sign off"
  conclude "$report" "Finished in $(tip ../reviewer)."
done
