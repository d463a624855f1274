"""A catalog as one host sees it at one moment: its agents, its folders and its variables."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from runner.bus.box import Box
from runner.daemon.hooks import Hooks
from runner.daemon.teams import read_team
from runner.spec.agent import Agent, AgentTask, Code, Issue
from runner.spec.discovery import Declarations, configured_pty_root, read_catalog
from runner.spec.expand import expand
from runner.spec.listing import CONFIG
from runner.util.errors import UserError

PRIVATE = ".cellrun"
"""In the world of a cell's team, the folder for its launchers, hooks and private settings."""
TEAM_LINK = f"{PRIVATE}/team"
"""In such a world, a link to the cell's file."""
TASK_MARK = "CELLRUN_TASK"
"""Holds a task's id in its environment, by which what a dead task left behind is recognised."""


@dataclass(frozen=True)
class CatalogTarget:
    """What a command was pointed at."""

    root: Path
    host: str
    state_home: Path
    team: Path | None = None
    """A team file that declares the agents, in place of files below `root`."""
    is_cell: bool = False
    """`root` is a copy of the team file's fixture, in which cellrun supplies what a run would."""

    @property
    def private(self) -> Path:
        return self.root / PRIVATE

    @property
    def hooks(self) -> Hooks:
        return Hooks(self.private / "hooks") if self.is_cell else Hooks.selected(self.state_home)

    def with_its_team(self) -> CatalogTarget:
        """The world of a cell's team declares no agent, so its path stands for that team."""
        if self.team or not (link := self.root / TEAM_LINK).is_symlink() or self.read().agents:
            return self
        os.environ.pop("PTY_ROOT", None)  # As `cellrun up` does for a team.
        return replace(self, team=link.readlink(), is_cell=True)

    def read(self) -> Catalog:
        if self.team:
            return Catalog(self, read_team(self.team, self.host, has_launchers=self.is_cell))
        return Catalog(self, read_catalog(self.root, self.host))


class Catalog:
    def __init__(self, target: CatalogTarget, declared: Declarations) -> None:
        self.target = target
        self.root = target.root
        self.host = target.host
        self.declared = declared
        self.duplicates: list[Issue] = []
        self.agents = list(self._without_duplicates())
        """Of two with the same id, the first counts, as it does on the bus."""
        self.local = [agent for agent in self.agents if agent.host == self.host]
        self.active = [agent for agent in self.local if agent.should_run]

    @property
    def errors(self) -> list[str]:
        """Why declarations were left out."""
        return [str(issue) for issue in (*self.declared.unreadable, *self.duplicates)]

    @functools.cached_property
    def pty_root(self) -> Path:
        """Raises a `UserError` if that is unknown: the wrong registry would show no task alive."""
        if inherited := os.environ.get("PTY_ROOT"):
            return Path(os.path.abspath(inherited))
        config = self.root / CONFIG
        if any(issue.path == config for issue in self.declared.unreadable):
            raise UserError(f"the pty root is unknown while {config} is invalid")
        return configured_pty_root(self.root)

    @functools.cached_property
    def variables(self) -> Mapping[str, str]:
        try:
            pty_root = self.pty_root
        except UserError:
            pty_root = self.root / "pty"
        folders = {"CATALOG": self.root, "ST_ROOT": self.root, "PTY_ROOT": pty_root}
        folders["ST_HOOKS"] = self.target.hooks.folder()
        variables = {name: str(folder) for name, folder in folders.items()}
        if self.target.is_cell:
            # A task's own variables outlast a `pty restart` from any shell, as the launchers must.
            variables["PATH"] = (
                f"{self.target.private / 'bin'}:{os.environ.get('PATH', os.defpath)}"
            )
        return variables

    @functools.cached_property
    def environment(self) -> Mapping[str, str]:
        """A daemon that an agent started must not hand on that agent's supervisor."""
        inherited = {name: value for name, value in os.environ.items() if name != "ST_SUPERVISOR"}
        return inherited | dict(self.variables)

    def expand(self, text: str) -> str:
        return expand(text, self.environment)

    def task_variables(self, agent: Agent, task: AgentTask) -> dict[str, str]:
        """What a task gets besides the caller's environment."""
        supervisor = {"ST_SUPERVISOR": agent.supervisor} if agent.supervisor else {}
        declared = {name: self.expand(value) for name, value in task.env.items()}
        fixed = {"PTY_ROOT": self.variables["PTY_ROOT"], TASK_MARK: task.id}
        return {**self.variables, **supervisor, **declared, **fixed}

    def folder(self, agent: Agent, written: str | None) -> Path:
        """A `workspace` or a `cwd`. With neither, the declaration's own folder."""
        return agent.path.parent / self.expand(written or "")

    def box(self, agent: Agent) -> Box:
        if agent.flat:
            return Box.flat(self.root, agent.bus_id)
        return Box(agent.bus_id, str(agent.path.parent), declared=True)

    def find(self, name: str) -> Agent | None:
        """By bus id, or by identity with this host's agents first."""
        found = (it for it in (*self.local, *self.agents) if name in (it.bus_id, it.identity))
        return next(found, None)

    def _without_duplicates(self) -> Iterator[Agent]:
        owners: dict[tuple[str, str], Agent] = {}
        for agent in self.declared.agents:
            ids = [("bus id", agent.bus_id)]
            ids += [("task id", f"{agent.host}/{task.id}") for task in agent.tasks]
            claimed: dict[tuple[str, str], Agent] = {}
            for key in ids:
                if first := owners.get(key) or claimed.get(key):
                    where = os.path.relpath(first.path, self.root)
                    message = f"duplicate {key[0]} '{key[1].split('/')[-1]}', first used in {where}"
                    self.duplicates.append(agent.issue(Code.DUP_ID, message))
                    break
                claimed[key] = agent
            else:
                owners |= claimed
                yield agent
