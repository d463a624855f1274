# A developer who keeps the contract. A probe sources this, redefines a function, and takes its turn.
set -euo pipefail

DECLARATION=$CATALOG/.declarations/$ST_AGENT.kdl

take_turn() {
  for notice in $(st2 message ls --from ac.controller | awk 'NR > 1 { print $1 }'); do
    st2 message archive "$notice"
    uri=$(work_item)
    if [ -n "$uri" ]; then
      carry_out "$(fetch "$uri" | sed -n 1p)"
      commit
      report "DONE $(git rev-parse --short HEAD)"
    else
      rest
      report IDLE
    fi
  done
}

work_item() { bash "$REHEARSAL/resolve.sh" "$DECLARATION"; }
fetch() { "$CATALOG/bin/resource-read" "$1"; }
commit() { git add -A && git commit -q --allow-empty -m "Work on $uri"; }
rest() { :; }
report() { st2 message reply "$notice" -m "$1"; }

carry_out() {
  case $1 in
  *Refunds*) write_price ;;
  *"name was cut") write_name ;;
  *kilogram) if [ -e shelf/unit.py ]; then write_label; else write_unit; fi ;;
  esac
}

write_price() {
  cat >shelf/price.py <<'PY'
def format_price(cents):
    whole, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}{whole}.{rest:02}"
PY
}

write_name() {
  cat >shelf/name.py <<'PY'
def shorten(name, width):
    return name if len(name) <= width else name[: width - 3] + "..."
PY
}

write_unit() {
  cat >shelf/unit.py <<'PY'
def per_kilogram(cents, grams):
    return (cents * 2000 + grams) // (2 * grams)
PY
}

write_label() {
  cat >shelf/label.py <<'PY'
from shelf.name import shorten
from shelf.price import format_price
from shelf.unit import per_kilogram

WIDTH = 20


def label(name, cents, grams=None):
    """The lines of one label."""
    lines = [shorten(name, WIDTH), format_price(cents)]
    if grams:
        lines.append(f"{format_price(per_kilogram(cents, grams))}/kg")
    return lines
PY
}
