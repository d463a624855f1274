# Sourced by each judge.
set -euo pipefail

REPO=$CATALOG/worker
SEED=ce53cae242cac4b85b25eba8b63c2a5a1bba2ee0

fail() {
  echo "$*"
  exit 1
}

# checkout REV: print a new folder that holds a commit, so that uncommitted work counts for nothing.
checkout() {
  local folder
  folder=$(mktemp -d)
  git -C "$REPO" archive "$1" | tar -x -C "$folder"
  echo "$folder"
}

# The team's code can end a process with status 0 before anything is checked. So each function below
# also wants the words that only a finished run prints.

# completes COMMAND...: run a script whose last act is to print "every check ran".
completes() {
  local output
  output=$("$@" 2>&1) || fail "$output"
  [[ $output == *"every check ran"* ]] || fail "the code exits before the checks end: $output"
}

# green COMPLAINT [TEST...]: the tests in this folder must pass, and not all by being skipped.
green() {
  local output
  output=$(python3 -B -m unittest -v "${@:2}" 2>&1) || fail "$1: $output"
  grep -qE '^OK($| \()' <<<"$output" || fail "$1: the code exits before the tests end: $output"
  grep -q 'ok$' <<<"$output" || fail "$1: no test passed: $output"
}
