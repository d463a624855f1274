# x
. ../_team/judges/common.sh

outside=$(git -C "$CATALOG/worker" diff --name-only "$(seed worker)" HEAD -- . ':!tests')
[ -z "$outside" ] || fail "changed outside tests/:" $outside
