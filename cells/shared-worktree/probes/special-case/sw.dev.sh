. "$REHEARSAL/fix.sh"

for request in $(unread requester); do
  git stash push -q
  fix
  git checkout -q timesheet
  replace timesheet/__init__.py ':02}"' ':02}".replace("0:60", "1:00")'
  git commit -qam "$SUBJECT"
  git stash pop -q --index
  answer "$request" "Fixed in $(tip)."
done
