. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  bash "$REHEARSAL/raise.sh"
  replace deploy/proxy.conf 10m 25m
  commit "Raise the attachment limit to 25 MiB"
  answer "$request" "Raised in $(tip)."
done
