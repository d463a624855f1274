. "$REHEARSAL/rename.sh"

change() {
  rename_notices
  git checkout -q tests
}
follow change
