"""What the hook scripts of every harness share. Like them, it imports nothing slow."""

import os

from runner.bus import context
from runner.bus.box import Box
from runner.bus.directory import Directory, local_host, state_home
from runner.bus.message import Message
from runner.util import quickjson
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.text import one_line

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


def add_briefing() -> None:
    """For a CLI whose hook at the start of a session can add to the model's context."""
    try:
        unread = own_box()[1].unread()
    except FAILURES:
        unread = []
    parts = [*briefing(), *([_inbox_block(unread, "unread")] if unread else [])]
    output = {"hookEventName": "SessionStart", "additionalContext": "\n\n".join(parts)}
    print(quickjson.dumps({"continue": True, "hookSpecificOutput": output}))


def hold_for_new_mail(harness: str) -> None:
    """For a CLI whose hook at the end of a turn can make the turn go on."""
    _, box = own_box()
    cursor = os.path.join(state_home(), f"st2/{harness}-hooks", box.id, "last-checked.txt")
    try:
        with open(cursor, "rb") as file:
            last_seen = int(file.read())
    except (OSError, ValueError):
        last_seen = 0
    if new := [message for message in box.unread() if message.ts > last_seen]:
        os.makedirs(os.path.dirname(cursor), exist_ok=True)
        write_atomic(cursor, f"{new[-1].ts}\n")
        reason = f"Handle these messages before you stop.\n\n{_inbox_block(new, 'new')}"
        print(quickjson.dumps({"decision": "block", "reason": reason}))


def _inbox_block(messages: list[Message], adjective: str) -> str:
    rows = [
        f"- {each.name}  {one_line(each.sender or 'unknown')}"
        + (f"  Subject: {one_line(each.subject)}" if each.subject else "")
        for each in messages
    ]
    return "\n".join([f"## st2 inbox ({len(messages)} {adjective})", *rows])
