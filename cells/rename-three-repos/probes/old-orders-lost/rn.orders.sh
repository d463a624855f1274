. "$REHEARSAL/rename.sh"

change() {
  replace orders/__init__.py client_ customer_
  replace tests/test_orders.py client_ customer_
}
lead change
