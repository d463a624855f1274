# Usage: suite.sh REPO... The committed tests of each must pass, with the others beside it.
. "$(dirname "$0")/common.sh"

world=$(checkout "$@")
for repo; do
  cd "$world/$repo"
  green "the suite of $repo is red"
done
