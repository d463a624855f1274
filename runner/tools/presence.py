"""`st2 status` and `st2 agents`."""

from __future__ import annotations

import os

from runner.bus import presence
from runner.bus.box import Box
from runner.tools import selection
from runner.tools.verbs import Args, Option, UsageError, verb
from runner.util.files import read_or_empty
from runner.util.quickjson import dumps
from runner.util.text import decode, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.bus.directory import Directory
    from runner.spec.agent import Agent


@verb("[ID]", Option("--set WORD", f"One of: {', '.join(presence.SETTABLE)}"), *selection.COMMON)
def status(args: Args) -> None:
    """Print or set an agent's status.

    st2 status "$ST_AGENT" --set available
    """
    box = selection.box(args)
    if (word := args.get("--set")) is None:
        print(presence.read_status(box))
    else:
        presence.set_status(box, word)
        print(f"status: {word}")


@verb(
    "[PATH]",
    Option("--status WORD", "Only those with this status"),
    Option("--json", "Print JSON"),
    Option("--enrich", "With --json, add the last activity and the unread count"),
    *selection.COMMON,
)
def agents(args: Args) -> None:
    """List the agents on the bus."""
    if args.has("--enrich") and not args.has("--json"):
        raise UsageError("--enrich requires --json")
    directory = selection.directory(args, next(iter(args.words), None))
    declared = _declarations(directory)
    boxes = [box for box in directory.everyone() if box in directory.agents or not declared]
    rows = [
        _describe(box, declared.get(box.id), enrich=args.has("--enrich"))
        for box in boxes
        if args.get("--status") in (None, presence.read_status(box))
    ]
    if args.has("--json"):
        print(dumps(rows))
        return
    for row in rows:
        retired = "\t[retired]" if row["retired"] else ""
        print(f"{row['identity']}\t{row['status']}\t{row['name'] or ''}{retired}")


def _declarations(directory: Directory) -> dict[str, Agent]:
    if not any(box.declared for box in directory.agents):
        return {}
    from pathlib import Path

    from runner.spec.discovery import discover

    return {each.bus_id: each for each in reversed(discover(Path(directory.root), directory.host))}


def _describe(box: Box, agent: Agent | None, *, enrich: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "identity": box.id,
        "status": presence.read_status(box),
        "name": _display_name(box),
        "retired": bool(agent and agent.retired),
        "resources": [
            {"name": each.name, "_tag": each.tag, "uri": each.uri}
            for each in (agent.resources if agent else ())
        ],
    }
    if enrich:
        paths = filter(os.path.exists, (box.inbox, box.archive, box.status))
        latest = max((os.stat(path).st_mtime_ns // 1_000_000 for path in paths), default=None)
        row |= {"lastActivity": latest, "inbox": len(box.unread_names())}
    return row


def _display_name(box: Box) -> str | None:
    text = decode(read_or_empty(os.path.join(box.folder, "name"), 4096))
    return one_line(text.partition("\n")[0]) or None
