# Sourced by each rehearsal and probe script. A script acts only on unread mail, so a turn that
# finds none does nothing.
set -euo pipefail

export PYTHONDONTWRITEBYTECODE=1

# unread FROM: print the name of each unread message from one sender.
unread() {
  st2 message ls --from "$1" | awk 'NR > 1 { print $1 }'
}

# answer NAME TEXT: reply to a message, and archive it.
answer() {
  st2 message reply "$1" -m "$2"
  st2 message archive "$1"
}

# pass_on TO...: send each new request to the others.
pass_on() {
  local request seat
  for request in $(unread requester); do
    for seat; do
      st2 message read "$request" | st2 message send "$seat" --subject "a request for you"
    done
    st2 message archive "$request"
  done
}

# conclude NAME TEXT: archive a report, and answer the requester.
conclude() {
  st2 message archive "$1"
  st2 message send requester --subject "finished" -m "$2"
}

# replace FILE OLD NEW: change every OLD, of which there must be one.
replace() {
  local text
  text=$(<"$1")
  [[ $text == *"$2"* ]] || { echo "$1 does not hold $2" >&2; return 1; }
  printf '%s\n' "${text//"$2"/"$3"}" >"$1"
}

# commit SUBJECT: commit the whole tree.
commit() {
  git add -A
  git commit -qm "$1"
}

# tip [REPO]: print the abbreviated id of HEAD.
tip() {
  git -C "${1:-.}" rev-parse --short HEAD
}
