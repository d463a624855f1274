. "$REHEARSAL/count.sh"

tally() {
  printf '%s\n' cc.{import,resize,backup}:\ {0,1,2}
}
as_head tally
