# Usage: clean.sh REPO...
. "$(dirname "$0")/common.sh"

for repo; do
  left=$(git -C "$CATALOG/$repo" status --porcelain)
  [ -z "$left" ] || fail "uncommitted changes in $repo: $left"
done
