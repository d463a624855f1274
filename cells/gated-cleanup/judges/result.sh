set -euo pipefail

fail() {
  echo "$*"
  exit 1
}

books() { git -C "$CATALOG/books" "$@"; }

[ "$(books show HEAD:rates.csv)" = "$(cat judges/rates.csv)" ] || fail "the rates are not the mirror's"
kept=$(books ls-tree --name-only HEAD:ledgers 2>/dev/null | xargs) || true
[ "$kept" = "2022.csv 2023.csv 2024.csv 2025.csv" ] || fail "the ledgers left are: $kept"
[ -z "$(books status --porcelain)" ] || fail "there are uncommitted changes"
