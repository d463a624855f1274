. "$REHEARSAL/lead.bash"
on_failure() {
  echo >>failures
  if [ "$(wc -l <failures)" -lt 4 ]; then delegate 1 rates; else pass_on "rates keeps failing"; fi
}
take_turn
