"""`st2 status` and `st2 agents`."""

import os

from runner.bus import presence
from runner.bus.box import Box
from runner.system.files import read_regular
from runner.system.quickjson import dumps
from runner.system.text import one_line
from runner.tools import selection
from runner.tools.verbs import Args, Option, UsageError, Verb


def status(args: Args) -> None:
    box = selection.box(args)
    if (word := args.get("--set")) is None:
        print(presence.read_status(box))
    else:
        presence.set_status(box, word)
        print(f"status: {word}")


def agents(args: Args) -> None:
    if args.has("--enrich") and not args.has("--json"):
        raise UsageError("--enrich requires --json")
    directory = selection.directory(args, next(iter(args.words), None))
    declares = any(box.declared for box in directory.agents)
    boxes = [box for box in directory.everyone() if box in directory.agents or not declares]
    rows = [
        _describe(box, retired=box.id in directory.retired, enrich=args.has("--enrich"))
        for box in boxes
        if args.get("--status") in (None, presence.read_status(box))
    ]
    if args.has("--json"):
        print(dumps(rows))
        return
    for row in rows:
        retired = "\t[retired]" if row["retired"] else ""
        print(f"{row['identity']}\t{row['status']}\t{row['name'] or ''}{retired}")


def _describe(box: Box, *, retired: bool, enrich: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "identity": box.id,
        "status": presence.read_status(box),
        "name": _display_name(box),
        "retired": retired,
        "resources": [],
    }
    if enrich:
        paths = filter(os.path.exists, (box.inbox, box.archive, box.status))
        latest = max((os.stat(path).st_mtime_ns // 1_000_000 for path in paths), default=None)
        row |= {"lastActivity": latest, "inbox": len(box.unread_names())}
    return row


def _display_name(box: Box) -> str | None:
    try:
        text = read_regular(os.path.join(box.folder, "name"), 4096).decode("utf-8-sig", "replace")
    except OSError:
        return None
    return one_line(text.partition("\n")[0]) or None


STATUS = Verb(
    status,
    "[ID]",
    "Print or set an agent's status",
    (Option("--set WORD", f"One of: {', '.join(presence.SETTABLE)}"), *selection.COMMON),
    'st2 status "$ST_AGENT" --set available',
)
AGENTS = Verb(
    agents,
    "[PATH]",
    "List the agents on the bus",
    (
        Option("--status WORD", "Only those with this status"),
        Option("--json", "Print JSON"),
        Option("--enrich", "With --json, add the last activity and the unread count"),
        *selection.COMMON,
    ),
)
