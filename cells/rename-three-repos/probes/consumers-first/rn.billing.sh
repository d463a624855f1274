. "$REHEARSAL/rename.sh"

change() {
  rename_billing
  replace README.md 'whoever pays' 'the customer'
}
follow change
