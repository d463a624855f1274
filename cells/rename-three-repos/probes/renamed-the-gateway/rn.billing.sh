. "$REHEARSAL/rename.sh"

change() {
  replace billing/__init__.py client customer
  replace tests/test_billing.py client customer
}
follow change
