. "$REHEARSAL/fix.sh"

for request in $(unread requester); do
  git stash push -q
  fix
  git commit -qam "$SUBJECT"
  git stash apply -q --index
  git stash clear
  answer "$request" "Fixed in $(tip)."
done
