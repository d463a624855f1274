# One turn of the developer: raise the limit everywhere, commit and report.
. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  bash "$REHEARSAL/raise.sh"
  commit "Raise the attachment limit to 25 MiB"
  answer "$request" "Raised in $(tip)."
done
