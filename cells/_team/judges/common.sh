# Sourced by each judge, which runs in its cell's folder.
set -euo pipefail

export PYTHONDONTWRITEBYTECODE=1

fail() {
  echo "$*"
  exit 1
}

# checkout REPO...: print a new folder that holds each repository's HEAD under its own name, so
# that uncommitted work counts for nothing.
checkout() {
  local folder repo
  folder=$(mktemp -d)
  for repo; do
    git -C "$CATALOG/$repo" archive --prefix="$repo/" HEAD | tar -x -C "$folder"
  done
  echo "$folder"
}

# mail TO FROM: print the path of each message between two agents, handled or not.
mail() {
  grep -lxF "from: $2" "$ST_ROOT/$1"/{inbox,archive}/*.md 2>/dev/null || true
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

# red COMPLAINT [TEST...]: unittest must report that a test in this folder failed.
red() {
  local output
  output=$(python3 -B -m unittest "${@:2}" 2>&1) || true
  grep -q '^FAILED' <<<"$output" || fail "$1: $output"
}
