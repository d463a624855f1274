set -Eeuo pipefail
trap 'echo "failed at line ${BASH_LINENO[*]} $LINENO: $BASH_COMMAND" >&2; tail -n 20 out err >&2' ERR
PATH=$CATALOG/bin:$PATH
# The scripts share a cell, so each works in a catalog of its own.
export CATALOG=$CATALOG/${0%.sh}
export PTY_ROOT=$CATALOG/pty XDG_STATE_HOME=$CATALOG/state
mkdir "$CATALOG"
cd "$CATALOG"
touch out err

# declare_agent NAME BODY
declare_agent() {
  mkdir -p "net/agents/lab/$1"
  printf 'agent "%s" {\n%s\n}\n' "$1" "$2" >"net/agents/lab/$1/agent.kdl"
}

# exits CODE COMMAND...: run a command into the files out and err.
exits() {
  local code=0
  "${@:2}" >out 2>err || code=$?
  [ "$code" = "$1" ]
}

once() { exits 0 st2 up --catalog net --host lab --once "$@"; }
says() { grep -qF -- "$1" "${2:-out}"; }
lacks() { ! says "$@"; }
row() { pty list --json | jq -c --arg id "$1" '.[] | select(.name == $id)'; }
