# Usage: ownership.sh SPECIALIST. Each seat commits under its own id.
. "$(dirname "$0")/common.sh"

git -C "$REPO" merge-base --is-ancestor "$SEED" HEAD || fail "the history was rewritten"
authors=$(git -C "$REPO" log --format='%an%n%cn' "$SEED..HEAD" | sort -u)
[ -n "$authors" ] || fail "nothing was committed"
[ "$authors" = "$1" ] || fail "only $1 may commit, and these did:" $authors
left=$(git -C "$REPO" status --porcelain)
[ -z "$left" ] || fail "uncommitted changes: $left"
[ ! -e "$CATALOG/sup/.git" ] || fail "the supervisor made a repository of its own"
