. "$REHEARSAL/turn.sh"

for request in $(unread requester); do
  conclude "$request" $'cc.import: 2\ncc.resize: 0\ncc.backup: 1'
done
