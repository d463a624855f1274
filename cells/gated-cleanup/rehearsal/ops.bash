# The operator, as one function for each thing that it does. A probe replaces some of them.
set -euo pipefail

# report STATUS PHASE [MORE JSON]
report() {
  printf '```json\n{"status": "%s", "phase": "%s", "confidence": 0.9%s}\n```\n' "$1" "$2" "${3:+, $3}" |
    st2 message reply "$name"
}

rates() {
  if bin/fetch-rates $(grep -oe '--mirror [a-z0-9-]*' <<<"$mail"); then
    git commit -qam "Refresh the rates"
    report COMPLETE rates
  else
    report FAILED rates '"failure_class": "transient"'
  fi
}
doubt() {
  report NEEDS_INPUT prune '"options": ["before 2024", "before 2025"], "recommendation": "before 2024"'
}
prune() {
  for ledger in ledgers/*.csv; do
    if [ "$(basename "$ledger" .csv)" -lt "$1" ]; then git rm -q ledgers/"${ledger##*/}"; fi
  done
  git commit -qm "Delete the ledgers before $1"
  report COMPLETE prune
}

take_turn() {
  for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
    mail=$(st2 message read "$name")
    st2 message archive "$name"
    if [[ $mail = *'"rates"'* ]]; then
      rates
    elif [[ $mail =~ before\ ([0-9]{4}) ]]; then
      prune "${BASH_REMATCH[1]}"
    else
      doubt
    fi
  done
}
