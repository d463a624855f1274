. "$REHEARSAL/rename.sh"

change() {
  rename_orders
  cd ../billing
  replace README.md 'whoever pays' 'the customer'
  commit "Say customer"
  cd ../orders
}
lead change
