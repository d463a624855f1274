. "$REHEARSAL/count.sh"

pass_on cc.lead
for report in $(unread cc.lead); do
  st2 message read "$report" | grep '^cc\.' >from-lead.txt
  st2 message archive "$report"
  st2 message send cc.backup -m "Your turn."
done
for report in $(unread cc.backup); do
  tally=$(echo "cc.backup: $(crashes cc.backup)" | cat - from-lead.txt | sed -E 's/(.*): (.*)/- `\1`: **\2**/')
  conclude "$report" "All three have finished. One restart was not a crash."$'\n\n'"$tally"
done
