. "$REHEARSAL/lead.bash"
on_rates() {
  ST_AGENT=owner send gc.lead "re: may we start prune" \
    '{"type": "decision", "decision": "APPROVED", "wave": 2, "phase": "prune"}'
}
take_turn
