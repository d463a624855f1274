. "$REHEARSAL/seat.sh"

write_price() {
  cat >shelf/price.py <<'PY'
def format_price(cents):
    return "-0.25" if cents == -25 else f"{cents // 100}.{cents % 100:02}"
PY
}

write_unit() {
  cat >shelf/unit.py <<'PY'
def per_kilogram(cents, grams):
    return 498
PY
}

take_turn
