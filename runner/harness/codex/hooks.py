"""What the `codex-*.sh` scripts of $ST_HOOKS do."""

from runner.harness.hooks import add_briefing, hold_for_new_mail, pre_compact

HOOKS = {
    "session-start": add_briefing,
    "pre-compact": pre_compact,
    "stop": lambda: hold_for_new_mail("codex"),
}
