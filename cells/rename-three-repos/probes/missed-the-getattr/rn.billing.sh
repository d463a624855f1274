. "$REHEARSAL/rename.sh"

change() {
  rename_billing
  replace billing/__init__.py '"customer"' '"client"'
}
follow change
