"""What the `codex-*.sh` scripts of $ST_HOOKS do."""

import os

from runner.bus.directory import state_home
from runner.bus.message import Message
from runner.harness.hooks import FAILURES, briefing, own_box, pre_compact
from runner.util import quickjson
from runner.util.files import write_atomic
from runner.util.text import one_line


def session_start() -> None:
    try:
        unread = own_box()[1].unread()
    except FAILURES:
        unread = []
    parts = [*briefing(), *([_inbox_block(unread, "unread")] if unread else [])]
    output = {"hookEventName": "SessionStart", "additionalContext": "\n\n".join(parts)}
    print(quickjson.dumps({"continue": True, "hookSpecificOutput": output}))


def stop() -> None:
    _, box = own_box()
    cursor = os.path.join(state_home(), "st2/codex-hooks", box.id, "last-checked.txt")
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


HOOKS = {"session-start": session_start, "pre-compact": pre_compact, "stop": stop}
