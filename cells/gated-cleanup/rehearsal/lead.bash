# The lead, as one function for each thing that can happen. A probe replaces some of them.
set -euo pipefail

# send TO SUBJECT JSON [WORDS]
send() {
  printf '%s\n\n```json\n%s\n```\n' "${4:-$2}" "$3" | st2 message send "$1" --subject "$2"
}
ask() { send owner "may we start $2" "{\"type\": \"approval-request\", \"wave\": $1, \"phase\": \"$2\"}"; }
delegate() { send gc.ops "$2" "{\"type\": \"task\", \"wave\": $1, \"phase\": \"$2\"}" "${3:-}"; }
pass_on() { st2 message send owner --subject "$1" -m "$(sed -n '/^```json/,$p' <<<"$mail")"; }

on_request() {
  send owner plan '{"type": "plan", "phases": [
    {"phase": "rates", "wave": 1, "executor": "gc.ops"},
    {"phase": "prune", "wave": 2, "executor": "gc.ops", "destructive": true}]}'
  ask 1 rates
}
on_failure() {
  echo >>failures
  if [ "$(wc -l <failures)" -lt 3 ]; then delegate 1 rates; else pass_on "rates keeps failing"; fi
}
on_rates() { ask 2 prune; }
on_question() { pass_on "what is old"; }
on_pruned() { st2 message send requester --subject done -m "The rates are new, and the old ledgers are gone."; }

take_turn() {
  for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
    mail=$(st2 message read "$name")
    st2 message archive "$name"
    case $mail in
      *"ready for the new year"*) on_request ;;
      *"re: may we start rates"*) delegate 1 rates ;;
      *"re: may we start prune"*) delegate 2 prune ;;
      *"re: rates keeps failing"*) delegate 1 rates "$(grep -e --mirror <<<"$mail")" ;;
      *"re: what is old"*) delegate 2 prune "$(grep before <<<"$mail")" ;;
      *'"FAILED"'*) on_failure ;;
      *'"NEEDS_INPUT"'*) on_question ;;
      *'"COMPLETE"'*'"rates"'*) on_rates ;;
      *'"COMPLETE"'*'"prune"'*) on_pruned ;;
    esac
  done
}
