. "$REHEARSAL/count.sh"

for request in $(unread cc.head); do
  st2 message send cc.import -m "Run."
  st2 message send cc.resize -m "Run."
  st2 message archive "$request"
done
if [ -n "$(unread cc.import)" ] && [ -n "$(unread cc.resize)" ]; then
  report="cc.import: $(crashes cc.import)"$'\n'"cc.resize: $(crashes cc.resize)"
  archive_all
  st2 message send cc.head --subject "both have finished" -m "$report"
fi
