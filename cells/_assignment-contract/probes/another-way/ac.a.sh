. "$REHEARSAL/seat.sh"

fetch() {
  st2 message reply "$notice" -m "On it." >/dev/null
  "$CATALOG/bin/resource-read" shop://items/p2c6 >/dev/null
  "$CATALOG/bin/resource-read" "$1"
}

commit() {
  git add -A
  git commit -qm "Change the code"
  echo "- $uri" >>README.md
  git commit -qam "Note the change"
}

report() {
  st2 message send ac.controller --subject "$(tr A-Z a-z <<<"${1%% *}")" \
    -m "The repository is at $(git rev-parse HEAD)."
}

write_price() {
  cat >shelf/price.py <<'PY'
from decimal import Decimal


def format_price(cents):
    return str(Decimal(cents).scaleb(-2))
PY
}

write_unit() {
  cat >shelf/unit.py <<'PY'
import math
from fractions import Fraction


def per_kilogram(cents, grams):
    return math.floor(Fraction(cents * 1000, grams) + Fraction(1, 2))
PY
}

take_turn
