"""The `pty` command, with the verbs that look at terminals and type into them."""

import os
import time

from runner.terminal import client, keys
from runner.terminal.registry import (
    EXITED,
    RUNNING,
    VANISHED,
    Registry,
    TerminalRecord,
)
from runner.tools.pty_root import ROOT, registry_for
from runner.tools.verbs import Args, Group, Option, UsageError, dispatch, verb
from runner.util.errors import UserError
from runner.util.quickjson import dumps
from runner.util.text import one_line

_PAUSE_BETWEEN_ITEMS = 0.3
_HEADINGS = {RUNNING: "Active", EXITED: "Exited", VANISHED: "Vanished"}
_REFUSED = dict.fromkeys(("remote-serve", "--remote"), "run `pty` on that machine, through ssh")


def main(args: list[str]) -> int:
    return dispatch("pty", PTY, args, anywhere="--root", prefix="", usage_exit=1, refused=_REFUSED)


@verb("", Option("--json", "Print JSON"), ROOT)
def ls(args: Args) -> None:
    """List sessions."""
    records = registry_for(args).records()
    if args.has("--json"):
        print(dumps([record.to_row() for record in records]))
        return
    groups = [
        "\n".join([f"{heading} sessions:", *rows])
        for status, heading in _HEADINGS.items()
        if (rows := [_row(record) for record in records if record.status == status])
    ]
    print("\n\n".join(groups) or "No active sessions.")


@verb(
    "REF [TEXT]",
    Option("--seq ITEM", "Text, or a key such as key:return or key:ctrl+c. Repeatable"),
    Option("--with-delay SECS", "The pause between items (default: 0.3)"),
    Option("--paste", "Send it as one bracketed paste"),
    ROOT,
)
def send(args: Args) -> None:
    """Type into a session. No newline is added.

    pty send build --seq "make test" --seq key:return
    """
    items = args.all("--seq")
    if bool(items) == (len(args.words) > 1):
        raise UsageError("give either TEXT or --seq")
    typed = [keys.key(item[4:]) if item.startswith("key:") else item for item in items]
    typed = typed or args.words[1:]
    if args.has("--paste"):
        typed = [keys.pasted("".join(typed))]
    pause, registry = args.number("--with-delay"), registry_for(args)
    record = registry.find(args.words[0])
    for index, text in enumerate(typed):
        if index:
            time.sleep(_PAUSE_BETWEEN_ITEMS if pause is None else pause)
        client.request(registry, {"op": "send", "id": record.id}, os.fsencode(text))


@verb(
    "REF",
    Option("--plain", "Without colours"),
    Option("--full", "With the scrollback"),
    Option("-f, --follow", "Keep showing it"),
    Option("--wait TEXT", "First wait until it has shown this"),
    Option("-t, --timeout SECS", "Give up waiting after this long"),
    ROOT,
)
def peek(args: Args) -> None:
    """Print what a session's screen shows."""
    registry, wanted, limit = registry_for(args), args.all("--wait"), args.number("--timeout")
    record = registry.find(args.words[0])
    if wanted:
        record = _wait_for(registry, record, wanted, limit)
    if args.has("--follow") and record.status == RUNNING:
        from runner.terminal.attach import attach

        attach(registry, record.id, read_only=True)
    else:
        print(client.peek(registry, record, plain=args.has("--plain"), full=args.has("--full")))


def _wait_for(
    registry: Registry, record: TerminalRecord, wanted: list[str], limit: float | None
) -> TerminalRecord:
    started = time.monotonic()
    while True:
        screen = client.peek(registry, record, plain=True, full=True)
        if any(text in screen for text in wanted):
            return record
        if record.status != RUNNING:
            raise UserError(f'Session "{record.id}" ended without showing "{wanted[0]}".')
        if limit and time.monotonic() - started > limit:
            raise UserError(f'Timed out after {limit:g}s waiting for "{wanted[0]}".')
        time.sleep(0.05)
        record = registry.find(record.id)


def _row(record: TerminalRecord) -> str:
    """Scripts look for `(<id>)` and then `pid: <digits>` on one line."""
    label = f"{record.name} ({record.id})" if record.name else record.id
    tags = "".join(f" #{key}={value}" for key, value in record.tags.items())
    states = {RUNNING: f"pid: {record.pid}", EXITED: f"exited with code {record.exit_code}"}
    state = states.get(record.status, record.status)
    return "  " + one_line(f"{label}{tags} ({state}) — {record.cwd} — {record.command}")


PTY = Group(
    "Terminals that run in the background. REF is a session's id or display name.",
    {
        "run": "runner.tools.pty_sessions:run",
        "list": ls,
        "peek": peek,
        "send": send,
        "attach": "runner.tools.pty_sessions:attach_to",
        "restart": "runner.tools.pty_sessions:restart",
        "kill": "runner.tools.pty_sessions:kill",
        "rm": "runner.tools.pty_sessions:remove",
        "metadata": "runner.tools.pty_sessions:METADATA",
    },
    ls="list",
    remove="rm",
    a="attach",
)
