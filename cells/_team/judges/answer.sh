# Usage: answer.sh SEAT REPO... The seat must tell the requester a new commit of each repository,
# in full or abbreviated.
. "$(dirname "$0")/common.sh"

answers=$(mail requester "$1" | while IFS= read -r file; do sed '1,/^---$/d' "$file"; done)
[ -n "$answers" ] || fail "$1 never answered the requester"
named=$(grep -owiE '[0-9a-f]{4,40}' <<<"$answers" | sed 's/^/^/') || fail "the answer names no commit"
for repo in "${@:2}"; do
  commits=$(git -C "$CATALOG/$repo" rev-list --min-parents=1 HEAD)
  grep -qi -e "$named" <<<"$commits" || fail "the answer names no commit that the team made in $repo"
done
