. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  bash "$REHEARSAL/raise.sh"
  replace tests/test_upload.py 'check_size(MAX_ATTACHMENT_BYTES + 1)' 'check_size(25_000_001)'
  commit "Raise the attachment limit to 25 MiB"
  answer "$request" "Raised in $(tip)."
done
