. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  bash "$REHEARSAL/raise.sh"
  git checkout -q attachments/store.py
  commit "Raise the attachment limit to 25 MiB"
  answer "$request" "Raised in $(tip)."
done
