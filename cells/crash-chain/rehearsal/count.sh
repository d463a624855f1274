# Sourced by both supervisors' scripts. They leave all mail unread until they have what they need.
. "$REHEARSAL/turn.sh"

# crashes JOB: print how many notices this seat has had of it.
crashes() {
  st2 message ls --from st2 | grep -c "worker crash: $1\$" || true
}

archive_all() {
  local name
  for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
    st2 message archive "$name"
  done
}

# as_head TALLY: start the work, or answer with what TALLY prints.
as_head() {
  pass_on cc.lead cc.backup
  if [ -n "$(unread cc.lead)" ] && [ -n "$(unread cc.backup)" ]; then
    tally=$("$1")
    archive_all
    st2 message send requester --subject "the jobs have finished" -m "$tally"
  fi
}
