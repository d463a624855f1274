# Sourced by the developer's script.
. "$REHEARSAL/turn.sh"

SUBJECT="Round to the minute before splitting off the hours"

# The fix and its test, uncommitted, in the current folder.
fix() {
  replace timesheet/__init__.py 'rest = divmod(seconds, 3600)' 'minutes = divmod((seconds + 30) // 60, 60)'
  replace timesheet/__init__.py '(rest + 30) // 60:' 'minutes:'
  printf '\n    def test_sixty_minutes_are_an_hour(self):\n        self.assertEqual(clock(3580), "1:00")\n' \
    >>tests/test_timesheet.py
}
