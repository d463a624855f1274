# The team's tests must pass on their code, and fail an assertion on the old code.
. "$(dirname "$0")/common.sh"

cd "$(checkout HEAD)"
green "the tests fail on the new code too"
rm -rf postage
cp -R "$(checkout "$SEED")/postage" .
if output=$(python3 -B -m unittest 2>&1); then
  fail "the tests pass on the old code, so they would not catch this bug again"
fi
grep -q '^FAIL: ' <<<"$output" || fail "the tests only crash on the old code: $output"
