# Usage: suite.sh REPO... The committed tests of each must pass, with the others beside it.
. "$(dirname "$0")/common.sh"

world=$(checkout "$@")
for repo; do
  output=$(cd "$world/$repo" && python3 -m unittest 2>&1) || fail "the suite of $repo is red: $output"
  grep -q '^Ran [1-9]' <<<"$output" || fail "$repo has no tests left"
done
