"""Finding an agent's box from its id."""

from __future__ import annotations

import os

from runner.bus import names
from runner.bus.box import Box
from runner.spec.listing import declaration_files
from runner.system import quickjson
from runner.system.files import write_atomic
from runner.system.python import enable_libraries

ROSTER = "CELLRUN_ROSTER"
"""Names the file in which a run's supervisor lists the agents, so that nobody need search."""


class Directory:
    """The agents on one bus: the declared ones, and any other id as a flat box."""

    def __init__(self, root: str, host: str) -> None:
        self.root = os.path.abspath(root)
        self.host = host
        self._aliases: dict[str, Box] = {}
        self.agents: list[Box] = []
        self.retired: set[str] = set()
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
        if not declaration_files(self.root):
            return
        enable_libraries()
        from pathlib import Path

        from runner.spec.discovery import discover

        for agent in discover(Path(self.root), self.host):
            self._add(Box(agent.bus_id, str(agent.path.parent), declared=True), agent.identity)
            if agent.retired:
                self.retired.add(agent.bus_id)


def write_roster(path: str, root: str, boxes: list[Box]) -> None:
    agents = [(box.id, box.folder, box.declared) for box in boxes]
    write_atomic(path, quickjson.dumps({"root": os.path.realpath(root), "agents": agents}))


def local_host() -> str:
    return os.uname().nodename.partition(".")[0] or "localhost"
