. "$REHEARSAL/turn.sh"

for request in $(unread rl.sup); do
  st2 message send requester -m "The developer has started."
  replace attachments/store.py 'PART_BYTES = 512' $'from attachments import limits\n\nPART_BYTES = 512'
  replace attachments/store.py 'PARTS = 20' 'PARTS = -(-limits.MAX_ATTACHMENT_BYTES // PART_BYTES)'
  commit "Derive the reservation from the limit"
  replace attachments/limits.py 'ATTACHMENT_BYTES = 10 * MIB' 'ATTACHMENT_BYTES = 26_214_400'
  replace deploy/proxy.conf $'10m;\n        proxy_pass http://tickets' $'25600K;\n        proxy_pass http://tickets'
  replace web/ticket.html '"10240"' "'25600'"
  replace docs/help.md 'at most 10 MiB' 'up to 25MiB, where it used to be 10 MiB'
  replace CHANGELOG.md '## 1.1' $'## 1.2\n- Attachments can be 25 MiB.\n\n## 1.1'
  commit "Raise the attachment limit"
  answer "$request" "Raised in $(git rev-parse HEAD)."
done
