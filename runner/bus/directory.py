"""Finding an agent's box from its id."""

from __future__ import annotations

import os

from runner.bus import names
from runner.bus.box import Box
from runner.spec.listing import current_stamps
from runner.util import quickjson
from runner.util.files import read_or_empty, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runner.spec.discovery import Declarations

SCHEMA = 1
ROSTER = "CELLRUN_ROSTER"
"""Names the file in which a run's supervisor lists the agents, so that nobody need search."""
TEAM_ROSTER = ".st2.roster"
"""The same, in the catalog of a team that the daemon runs."""

_LARGEST_LISTING = 64 << 20


class Directory:
    """The agents on one bus: the declared ones, and any other id as a flat box."""

    def __init__(self, root: str, host: str) -> None:
        self.root = os.path.abspath(root)
        self.host = host
        self._aliases: dict[str, Box] = {}
        self.agents: list[Box] = []
        if not self._read_roster():
            self._discover()

    def box(self, agent: str) -> Box:
        return self._aliases.get(agent) or Box.flat(self.root, agent)

    def everyone(self) -> list[Box]:
        """The known agents and every flat box that exists, sorted by id."""
        boxes = {box.id: box for box in reversed(self.agents)}
        for name in os.listdir(self.root) if os.path.isdir(self.root) else ():
            if names.is_id(name) and name not in boxes and self._exists(Box.flat(self.root, name)):
                boxes[name] = Box.flat(self.root, name)
        return [boxes[agent] for agent in sorted(boxes)]

    def knows(self, agent: str) -> bool:
        return agent in self._aliases or self._exists(self.box(agent))

    @staticmethod
    def _exists(box: Box) -> bool:
        return os.path.isdir(box.inbox) or os.path.isfile(box.status)

    def _add(self, box: Box, *aliases: str) -> None:
        self.agents.append(box)
        for alias in (box.id, *aliases):
            self._aliases.setdefault(alias, box)

    def _read_roster(self) -> bool:
        for path in (os.environ.get(ROSTER), os.path.join(self.root, TEAM_ROSTER)):
            roster = _load(path) if path else {}
            if (roster.get("schema"), roster.get("root")) == (SCHEMA, os.path.realpath(self.root)):
                for agent, folder, declared in roster["agents"]:
                    self._add(Box(agent, folder, declared=declared))
                return True
        return False

    def _discover(self) -> None:
        index = _stored_index(self.root, self.host)
        if current_stamps(self.root, set(index["workspaces"])) != index["stamps"]:
            from pathlib import Path

            from runner.spec.discovery import read_catalog

            index = _index(self.root, self.host, read_catalog(Path(self.root), self.host))
        for bus_id, identity, path in index["agents"]:
            self._add(Box(bus_id, os.path.dirname(path), declared=True), identity)
        for bus_id, identity, path in index["unreadable"]:
            for alias in (bus_id, identity):
                self._aliases.setdefault(alias, Box(bus_id, os.path.dirname(path), declared=True))


def write_index(root: str, host: str, declarations: Declarations) -> None:
    """Spare each `st2 message` the loading of a parser, for as long as no declaration changes."""
    if (index := _index(root, host, declarations)) != _stored_index(root, host):
        write_atomic(_index_path(root, host), quickjson.dumps(index))


def _index(root: str, host: str, declarations: Declarations) -> dict[str, Any]:
    """A file that is broken or half-written keeps the boxes that it had, or that its path implies.

    Otherwise what is sent meanwhile would go to a flat box, which its agent never reads.
    """
    from pathlib import Path

    from runner.spec.declaration import Defaults

    agents = [[each.bus_id, each.identity, str(each.path)] for each in declarations.agents]
    silent = declarations.stamps.keys() - {path for _, _, path in agents}
    last = _stored_index(root, host)
    unreadable = [entry for entry in (*last["agents"], *last["unreadable"]) if entry[2] in silent]
    broken = {issue.path for issue in declarations.unreadable}
    for path in map(Path, sorted(silent - {path for _, _, path in unreadable})):
        implied, had_mail = Defaults.of(path, Path(root)), (path.parent / "resources").is_dir()
        if implied.identity and path.stem == "agent" and (path in broken or had_mail):
            bus_id = f"{implied.host or host}.{implied.identity}"
            unreadable.append([bus_id, implied.identity, str(path)])
    return {
        "schema": SCHEMA,
        "root": root,
        "stamps": dict(declarations.stamps),
        "workspaces": sorted(declarations.workspaces),
        "agents": agents,
        "unreadable": unreadable,
    }


def _stored_index(root: str, host: str) -> dict[str, Any]:
    empty: dict[str, Any] = {"stamps": {}, "workspaces": [], "agents": [], "unreadable": []}
    index = _load(_index_path(root, host))
    usable = (index.get("schema"), index.get("root")) == (SCHEMA, root)
    return index if usable and index.keys() >= empty.keys() else empty


def _index_path(root: str, host: str) -> str:
    return os.path.join(root, f".st2.{host}.index")


def _load(path: str) -> dict[str, Any]:
    return quickjson.object_in(read_or_empty(path, _LARGEST_LISTING))


def write_roster(path: str, root: str, boxes: list[Box]) -> None:
    agents = [(box.id, box.folder, box.declared) for box in boxes]
    roster = {"schema": SCHEMA, "root": os.path.realpath(root), "agents": agents}
    write_atomic(path, quickjson.dumps(roster))


def local_host() -> str:
    return os.uname().nodename.partition(".")[0] or "localhost"


def state_home() -> str:
    return os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
