# Usage: ownership.sh REPO SEAT [REPO SEAT]... Each seat commits under its own id.
. "$(dirname "$0")/common.sh"

while [ $# -gt 0 ]; do
  cd "$CATALOG/$1"
  [ "$(git log --max-parents=0 --format=%cn)" = maintainer ] || fail "the history of $1 was rewritten"
  authors=$(git log --min-parents=1 --format='%an%n%cn' | sort -u)
  [ -n "$authors" ] || fail "nothing was committed in $1"
  [ "$authors" = "$2" ] || fail "only $2 may commit in $1, and these did:" $authors
  shift 2
done
