. "$REHEARSAL/count.sh"

tally() {
  for job in cc.import cc.resize cc.backup; do echo "$job: $(crashes "$job")"; done
}
as_head tally
