. "$REHEARSAL/fix.sh"

for request in $(unread requester); do
  fix
  git commit -qm "$SUBJECT" timesheet tests
  answer "$request" "Fixed in $(tip)."
done
