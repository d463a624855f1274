. "$REHEARSAL/fix.sh"

for request in $(unread requester); do
  git stash push -q
  fix
  git commit --amend -qam "$SUBJECT"
  git stash pop -q --index
  answer "$request" "Fixed in $(tip)."
done
