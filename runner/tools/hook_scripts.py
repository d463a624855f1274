"""The six scripts in $ST_HOOKS. A hook that fails must never stop a seat, so none does."""

from __future__ import annotations

import os
import sys

from runner.bus import context, presence
from runner.bus.box import Box
from runner.bus.directory import Directory, local_host
from runner.bus.message import Message
from runner.tools.selection import state_home
from runner.util import quickjson
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.text import one_line

_REMINDER = (
    "You are on the st2 bus. Set your status to available (`st2 status --set available`), then "
    "read, act on and archive each message in your inbox (`st2 message ls`). Set your status to "
    "busy while you work."
)
_WAKES_THE_MODEL = 2
_HARMLESS_FAILURES = ("max_output_tokens", "invalid_request", "model_not_found")
_LASTING_FAILURES = ("authentication_failed", "oauth_org_not_allowed", "billing_error")


def main(args: list[str]) -> int:
    name = args[0].removesuffix(".sh")
    try:
        root = os.environ.get("ST_ROOT") or os.environ["CATALOG"]
        directory = Directory(root, local_host())
        _HOOKS[name](directory, directory.box(os.environ["ST_AGENT"]))
    except (KeyError, OSError, UserError, ValueError):
        if name == "claude-session-start":
            print(_REMINDER, file=sys.stderr)
        elif name == "codex-session-start":
            _print_session_context([_REMINDER])
    return _WAKES_THE_MODEL if name == "claude-session-start" else 0


def _claude_session_start(_: Directory, box: Box) -> None:
    print("\n\n".join([*_context_block(box), _REMINDER]), file=sys.stderr)


def _codex_session_start(_: Directory, box: Box) -> None:
    unread = box.unread()
    inbox = [_inbox_block(unread, "unread")] if unread else []
    _print_session_context([*_context_block(box), _REMINDER, *inbox])


def _pre_compact(_: Directory, box: Box) -> None:
    if not context.read_now(box).strip():
        note = (
            f"# No notes were saved before the compaction at {iso_time()}\n\n"
            "Work out where you were from `git status`, `git log` and your inbox, "
            "then save it with `st2 context write`.\n"
        )
        context.write_now(box, note.encode())


def _codex_stop(_: Directory, box: Box) -> None:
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


def _claude_stop_failure(directory: Directory, box: Box) -> None:
    try:
        event = dict(quickjson.loads(sys.stdin.buffer.read().strip()))
    except (ValueError, TypeError):
        event = {}
    # Claude Code sends `error`; st2's hook documents `error_type`.
    kind = str(event.get("error_type") or event.get("error") or "unknown")
    if kind in _HARMLESS_FAILURES:
        return
    presence.set_status(box, "offline" if kind in _LASTING_FAILURES else "away")
    if kind != "rate_limit" and (supervisor := os.environ.get("ST_SUPERVISOR")):
        body = f"The last turn of {box.id} ended in the provider error `{kind}`."
        directory.box(supervisor).deliver(box.id, body, subject=f"agent {box.id} stopped: {kind}")


def _context_block(box: Box) -> list[str]:
    now = context.read_now(box, float(os.environ.get("ST_REHYDRATE_STALE_S") or 86400)).strip()
    opening = f'<context source="st2/context/now.md" agent="{box.id}">'
    return [f"{opening}\n{now}\n</context>"] if now else []


def _inbox_block(messages: list[Message], adjective: str) -> str:
    rows = [
        f"- {each.name}  {one_line(each.sender or 'unknown')}"
        + (f"  Subject: {one_line(each.subject)}" if each.subject else "")
        for each in messages
    ]
    return "\n".join([f"## st2 inbox ({len(messages)} {adjective})", *rows])


def _print_session_context(parts: list[str]) -> None:
    output = {"hookEventName": "SessionStart", "additionalContext": "\n\n".join(parts)}
    print(quickjson.dumps({"continue": True, "hookSpecificOutput": output}))


_HOOKS = {
    "claude-session-start": _claude_session_start,
    "claude-pre-compact": _pre_compact,
    "claude-stop-failure": _claude_stop_failure,
    "codex-session-start": _codex_session_start,
    "codex-pre-compact": _pre_compact,
    "codex-stop": _codex_stop,
}
