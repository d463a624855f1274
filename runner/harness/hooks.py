"""What the hook scripts of every harness share. Like them, it imports nothing slow."""

import os

from runner.bus import context
from runner.bus.box import Box
from runner.bus.directory import Directory, local_host
from runner.util.clock import iso_time
from runner.util.errors import UserError

REMINDER = (
    "You are on the st2 bus. Set your status to available (`st2 status --set available`), then "
    "read, act on and archive each message in your inbox (`st2 message ls`). Set your status to "
    "busy while you work."
)
FAILURES = (KeyError, OSError, UserError, ValueError)


def own_box() -> tuple[Directory, Box]:
    directory = Directory(os.environ.get("ST_ROOT") or os.environ["CATALOG"], local_host())
    return directory, directory.box(os.environ["ST_AGENT"])


def briefing() -> list[str]:
    """The seat's saved notes, if it has any, and a reminder of the bus."""
    try:
        _, box = own_box()
        now = context.read_now(box, float(os.environ.get("ST_REHYDRATE_STALE_S") or 86400)).strip()
    except FAILURES:
        return [REMINDER]
    notes = f'<context source="st2/context/now.md" agent="{box.id}">\n{now}\n</context>'
    return [notes, REMINDER] if now else [REMINDER]


def pre_compact() -> None:
    _, box = own_box()
    if not context.read_now(box).strip():
        note = (
            f"# No notes were saved before the compaction at {iso_time()}\n\n"
            "Work out where you were from `git status`, `git log` and your inbox, "
            "then save it with `st2 context write`.\n"
        )
        context.write_now(box, note.encode())
