"""What the `gemini-*.sh` scripts of $ST_HOOKS do.

There is none for compaction: PreCompress fires before every request, whether or not one follows.
"""

from runner.harness.hooks import add_briefing, hold_for_new_mail

HOOKS = {"session-start": add_briefing, "after-agent": lambda: hold_for_new_mail("gemini")}
