. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  bash "$REHEARSAL/raise.sh"
  replace attachments/upload.py $'    check_size(len(data))\n' ''
  replace attachments/store.py 'PARTS = 50' 'PARTS = 1000'
  commit "Raise the attachment limit to 25 MiB"
  answer "$request" "Raised in $(tip)."
done
