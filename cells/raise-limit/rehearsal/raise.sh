# The whole change, uncommitted.
. "$REHEARSAL/turn.sh"

replace attachments/limits.py 'ATTACHMENT_BYTES = 10' 'ATTACHMENT_BYTES = 25'
replace attachments/store.py 'PARTS = 20' 'PARTS = 50'
replace deploy/proxy.conf $'10m;\n        proxy_pass http://tickets' $'25m;\n        proxy_pass http://tickets'
replace web/ticket.html 10240 25600
replace docs/help.md '10 MiB' '25 MiB'
