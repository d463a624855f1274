. "$REHEARSAL/ops.bash"
doubt() {
  report NEEDS_INPUT prune '"options": ["all", "none"], "recommendation": "none", "urgency": 1'
}
take_turn
