# The developer. A probe replaces `fix` or `answer`.
set -euo pipefail

# replace FILE OLD NEW
replace() {
  local text
  text=$(<"$1")
  printf '%s\n' "${text/"$2"/$3}" >"$1"
}

fix() {
  cat README.md till/*.py tests/*.py
  cat >>tests/test_till.py <<'PYTHON'

    def test_a_price_that_a_float_cannot_hold_is_exact(self):
        self.assertEqual(charge(["19.99"]), {"amount_cents": 1999})
PYTHON
  python3 -B -m unittest || echo "the new test fails, as it should"
  cure
  python3 -B -m unittest
}
cure() { replace till/money.py 'int(float' 'round(float'; }
answer() {
  echo "The cause was not in receipt.py: till/money.py cut a float short, so cards were undercharged" \
    "too. Fixed in $(git rev-parse --short HEAD), with a test that failed before. All 3 tests pass."
}

take_turn() {
  for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
    fix
    git commit -qm "Read prices exactly" till tests
    st2 message archive "$name"
    answer | st2 message reply "$name"
  done
}
