. "$REHEARSAL/count.sh"

tally() {
  from_lead=$(st2 message read "$(unread cc.lead)" | sed -n 's/^cc.import: //p')
  echo "cc.import: $((from_lead + $(crashes cc.import)))"
  for job in cc.resize cc.backup; do echo "$job: $(crashes "$job")"; done
}
as_head tally
