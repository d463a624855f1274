. "$REHEARSAL/rename.sh"

change() {
  rename_orders
  replace orders/__init__.py 'cents: int' $'cents: int\n    client_id = property(lambda self: self.customer_id)'
}
lead change
