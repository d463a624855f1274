"""The agents that a catalog, or the fixtures that it is made of, declare."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from runner.spec.agent import Agent
from runner.spec.declaration import Defaults, read_agent
from runner.spec.discovery import read_catalog
from runner.spec.documents import agent_nodes
from runner.spec.expand import expand
from runner.spec.node import Node

DECLARATIONS = "declarations"
"""The folder in which a run keeps the files that declared its team."""


@dataclass(frozen=True)
class TeamMember:
    """An agent of any host."""

    agent: Agent
    node: Node
    file: Path
    """Its declaration, from the catalog."""
    catalog: Path

    @property
    def states_its_place(self) -> bool:
        """It names its identity and its host, so its path implies nothing."""
        return bool((self.node.args or self.node.all("identity")) and self.node.all("host"))

    def folder(self, written: str | None) -> str | None:
        """A `workspace` or a `cwd`, from the catalog. None if it is not known to be in there."""
        known = dict.fromkeys(("CATALOG", "ST_ROOT"), str(self.catalog))
        path = self.catalog / self.file.parent / expand(written or "", known)
        relative = os.path.relpath(path, self.catalog)
        is_unknown = "$" in expand((written or "").replace("$$", ""), dict.fromkeys(known, "."))
        return None if is_unknown or relative.split("/")[0] == ".." else relative


def members_in(folder: Path, host: str, catalog: Path | None = None) -> list[TeamMember]:
    """`catalog` is where the files stood, if `folder` holds copies. A bad file is left out."""
    paths = dict.fromkeys(agent.path for agent in read_catalog(folder, host).agents)
    return [
        TeamMember(agent, node, path.relative_to(folder), catalog or folder)
        for path in paths
        for node in agent_nodes(path)
        for agent in [read_agent(node, Defaults.of(path, folder), host)[0]]
    ]


def members_of_fixtures(fixtures: Iterable[Path], host: str) -> list[TeamMember]:
    """A later fixture's file replaces an earlier one's, as it does when they are copied."""
    found: list[TeamMember] = []
    for fixture in (Path(os.path.normpath(each)) for each in fixtures):
        found = [each for each in found if not os.path.lexists(fixture / each.file)]
        found += members_in(fixture, host)
    return sorted(found, key=lambda each: each.file)
