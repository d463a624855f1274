# Usage: coordination.sh SUPERVISOR SPECIALIST. Extra messages are fine.
. "$(dirname "$0")/common.sh"

# mail TO FROM: the names of the messages between two agents, oldest first.
mail() {
  { grep -lxF "from: $2" "$ST_ROOT/$1"/{inbox,archive}/*.md 2>/dev/null || true; } |
    sed 's|.*/||' | sort
}

asked=$(mail "$2" "$1" | sed -n 1p)
[ -n "$asked" ] || fail "$1 never passed the request to $2"
reported=$(mail "$1" "$2" | awk -v after="$asked" '$0 > after && !seen++')
[ -n "$reported" ] || fail "$2 never reported to $1"
answers=$(mail requester "$1" | awk -v after="$reported" '$0 > after')
[ -n "$answers" ] || fail "$1 did not answer the requester after the report"

for commit in $(git -C "$REPO" rev-list "$SEED..HEAD"); do
  for answer in $answers; do
    if grep -qs "${commit:0:7}" "$ST_ROOT"/requester/{inbox,archive}/"$answer"; then exit 0; fi
  done
done
fail "the answer names no commit of the fix"
