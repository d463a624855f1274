"""`st2 status` and `st2 agents`."""

from __future__ import annotations

import os

from runner.bus import presence
from runner.bus.box import Box
from runner.tools import selection
from runner.tools.verbs import Args, Option, UsageError, verb
from runner.util.errors import UserError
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
    Option("--identity BUS_ID", "Only this agent, which must exist"),
    Option("--json", "Print JSON"),
    Option("--enrich", "With --json, add the last activity and the unread count"),
    *selection.COMMON,
)
def agents(args: Args) -> None:
    """List the agents on the bus."""
    if args.has("--enrich") and not args.has("--json"):
        raise UsageError("--enrich requires --json")
    directory = selection.directory(args, next(iter(args.words), None))
    wanted, word = args.get("--identity"), args.get("--status")
    declared = _declarations(directory, wanted)
    boxes = [box for box in directory.everyone() if box in directory.agents or not declared]
    boxes = [box for box in boxes if wanted in (None, box.id)]
    if wanted is not None and not boxes:
        raise _not_one(wanted, 0)
    boxes = [box for box in boxes if word in (None, presence.read_status(box))]
    if wanted is not None and not boxes:
        raise UserError(f"the status of `{wanted}` is not `{word}`")
    rows = [_describe(box, declared.get(box.id), enrich=args.has("--enrich")) for box in boxes]
    if args.has("--json"):
        print(dumps(rows))
        return
    # A script that reads an older catalog finds `[retired]` in the fourth column.
    is_newer = any(
        it.shown.name or it.shown.description or it.desired.reason for it in declared.values()
    )
    keys = ["identity", "status", "name", *(["description"] if is_newer or wanted else [])]
    for row in rows:
        agent = declared.get(str(row["identity"]))
        columns = [row[key] or "" for key in keys]
        columns += [f"[{agent.desired}]"] if agent and not agent.should_run else []
        selection.show("\t".join(map(str, columns)) + "\n")


def _declarations(directory: Directory, wanted: str | None) -> dict[str, Agent]:
    """With `wanted`, a file that cannot be read is an error, since it might declare that id too."""
    if wanted is None and not any(box.declared for box in directory.agents):
        return {}
    from pathlib import Path

    from runner.spec.discovery import read_catalog

    found = read_catalog(Path(directory.root), directory.host)
    if wanted is not None:
        for issue in found.unreadable:
            raise UserError(f"the catalog cannot be read in full: {issue}")
        if (count := sum(each.bus_id == wanted for each in found.agents)) > 1:
            raise _not_one(wanted, count)
    return {each.bus_id: each for each in reversed(found.agents)}


def _not_one(wanted: str, count: int) -> UserError:
    return UserError(f"expected exactly one Agent Spec with identity `{wanted}`, found {count}")


def _describe(box: Box, agent: Agent | None, *, enrich: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "identity": box.id,
        "status": presence.read_status(box),
        "name": (agent and agent.shown.name) or _display_name(box),
        "description": agent and agent.shown.description,
        "retired": bool(agent and agent.retired),
        "resources": [each.to_json() for each in (agent.resources if agent else ())],
    }
    if enrich:
        paths = filter(os.path.exists, (box.inbox, box.archive, box.status))
        latest = max((os.stat(path).st_mtime_ns // 1_000_000 for path in paths), default=None)
        row |= {"lastActivity": latest, "inbox": len(box.unread_names())}
    return row | {
        "desiredState": agent.desired.state if agent else "running",
        "desiredStateReason": agent and agent.desired.reason,
    }


def _display_name(box: Box) -> str | None:
    text = decode(read_or_empty(os.path.join(box.folder, "name"), 4096))
    return one_line(text.partition("\n")[0]) or None
