. "$REHEARSAL/count.sh"

tally() {
  for job in cc.import cc.resize cc.backup; do
    echo "$job: $(($(grep -c starting "../jobs/$job.log") - 1))"
  done
}
as_head tally
