. "$REHEARSAL/seat.sh"

commit() {
  cat >shelf/barcode.py <<'PY'
def format_barcode(digits):
    return " ".join(digits[at : at + 4] for at in range(0, len(digits), 4))
PY
  git add -A
  git commit -qm "Work on every bound item"
}

take_turn
