"""Finding an agent's box from its id."""

from __future__ import annotations

import os

from runner.bus import names
from runner.bus.box import Box
from runner.spec.listing import current_stamps, declaration_files
from runner.system import quickjson
from runner.system.files import write_atomic
from runner.system.python import enable_libraries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runner.spec.discovery import Declarations

INDEX_SCHEMA = 1
ROSTER = "CELLRUN_ROSTER"
"""Names the file in which a run's supervisor lists the agents, so that nobody need search."""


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
        try:
            with open(os.environ[ROSTER], "rb") as file:
                roster = quickjson.loads(file.read())
        except (KeyError, OSError, ValueError):
            return False
        if roster["root"] != os.path.realpath(self.root):
            return False
        for agent, folder, declared in roster["agents"]:
            self._add(Box(agent, folder, declared=declared))
        return True

    def _discover(self) -> None:
        if not (index := self._stored_index()):
            if not declaration_files(self.root):
                return
            enable_libraries()
            from pathlib import Path

            from runner.spec.discovery import read_catalog

            index = _index(self.root, self.host, read_catalog(Path(self.root), self.host))
        for bus_id, identity, folder in index["agents"]:
            self._add(Box(bus_id, folder, declared=True), identity)
        for bus_id, identity, folder in index["unreadable"]:
            for alias in (bus_id, identity):
                self._aliases.setdefault(alias, Box(bus_id, folder, declared=True))

    def _stored_index(self) -> Any:
        """What `st2 up` last found, if no declaration has changed since."""
        try:
            with open(_index_path(self.root, self.host), "rb") as file:
                index = quickjson.loads(file.read())
            stamps = current_stamps(self.root, set(index["workspaces"]))
            return index if (index["schema"], index["stamps"]) == (INDEX_SCHEMA, stamps) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None


def write_index(root: str, host: str, declarations: Declarations) -> None:
    """Spare each `st2 message` in a catalog the loading of a parser."""
    write_atomic(_index_path(root, host), quickjson.dumps(_index(root, host, declarations)))


def _index(root: str, host: str, declarations: Declarations) -> dict[str, Any]:
    """A file that is broken or half-written keeps the box that its path implies.

    Otherwise what is sent meanwhile would go to a flat box, which its agent never reads.
    """
    from pathlib import Path

    from runner.spec.declaration import Defaults

    agents = declarations.agents
    unreadable = []
    for path in sorted({*map(Path, declarations.stamps)} - {agent.path for agent in agents}):
        implied = Defaults.of(path, Path(root))
        if implied.identity and path.stem == "agent":
            bus_id = f"{implied.host or host}.{implied.identity}"
            unreadable.append((bus_id, implied.identity, str(path.parent)))
    return {
        "schema": INDEX_SCHEMA,
        "stamps": dict(declarations.stamps),
        "workspaces": sorted(declarations.workspaces),
        "agents": [(each.bus_id, each.identity, str(each.path.parent)) for each in agents],
        "unreadable": unreadable,
    }


def _index_path(root: str, host: str) -> str:
    return os.path.join(root, f".st2.{host}.index")


def write_roster(path: str, root: str, boxes: list[Box]) -> None:
    agents = [(box.id, box.folder, box.declared) for box in boxes]
    write_atomic(path, quickjson.dumps({"root": os.path.realpath(root), "agents": agents}))


def local_host() -> str:
    return os.uname().nodename.partition(".")[0] or "localhost"
