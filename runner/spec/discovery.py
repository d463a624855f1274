"""Finding the agents that a catalog declares. A bad file is one issue, and stops nothing else."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.spec.agent import Agent, Code, Issue
from runner.spec.declaration import Defaults, NoIdentityError, explain, read_agent
from runner.spec.documents import agent_nodes
from runner.spec.expand import expand
from runner.spec.kdl import read_kdl
from runner.spec.listing import CONFIG, declaration_files, is_work, stamps
from runner.util.errors import UserError


@dataclass(frozen=True)
class Declarations:
    agents: tuple[Agent, ...] = ()
    """In path order, with any duplicates."""
    unreadable: tuple[Issue, ...] = ()
    flaws: tuple[Issue, ...] = ()
    """What is wrong with agents that could be read."""
    workspaces: frozenset[str] = frozenset()
    """The folders below the catalog that hold work, and so only declarations named `agent.*`."""
    stamps: Mapping[str, str] = field(default_factory=dict)
    """Of the files that were read, taken just before."""


def discover(catalog: Path, host: str) -> list[Agent]:
    return list(read_catalog(catalog, host).agents)


def read_catalog(catalog: Path, host: str) -> Declarations:
    stamped = stamps(declaration_files(os.fspath(catalog)))
    # Reading these first spares the parsing of every JSON file in their workspaces.
    files = {at: _read(Path(at), catalog, host) for at in stamped if Path(at).stem == "agent"}
    known = _workspaces(files.values(), catalog)
    others = [at for at in stamped if at not in files and not is_work(at, known)]
    files |= {at: _read(Path(at), catalog, host) for at in others}
    workspaces = _workspaces(files.values(), catalog)
    stamped = {at: stamp for at, stamp in stamped.items() if not is_work(at, workspaces)}
    kept = [files[at] for at in stamped if at in files]
    return Declarations(
        agents=tuple(agent for file in kept for agent in file.agents),
        unreadable=tuple(issue for file in kept for issue in file.unreadable),
        flaws=tuple(issue for file in kept for issue in file.flaws),
        workspaces=workspaces,
        stamps=stamped,
    )


def configured_pty_root(catalog: Path) -> Path:
    """Raises a `UserError` if `catalog.kdl` is invalid."""
    if (catalog / CONFIG).is_file() and (block := read_kdl(catalog / CONFIG).optional("catalog")):
        written = block.shape(0).allow("pty-root").text_of("pty-root")
        if written == "":
            raise block.error("`pty-root` is empty")
        if written:
            return catalog / expand(written, {**os.environ, "CATALOG": str(catalog)})
    return catalog / "pty"


def _read(path: Path, catalog: Path, host: str) -> Declarations:
    try:
        found = [read_agent(node, Defaults.of(path, catalog), host) for node in agent_nodes(path)]
        if path == catalog / CONFIG:
            configured_pty_root(catalog)
    except UserError as error:
        code = Code.NO_IDENTITY if isinstance(error, NoIdentityError) else Code.PARSE_ERROR
        code = Code.CATALOG_CONFIG if path == catalog / CONFIG else code
        return Declarations(unreadable=(Issue(code, path, explain(error, path)),))
    return Declarations(
        agents=tuple(agent for agent, _ in found),
        flaws=tuple(flaw for _, flaws in found for flaw in flaws),
    )


def _workspaces(files: Iterable[Declarations], catalog: Path) -> frozenset[str]:
    found = set()
    for agent in (agent for file in files for agent in file.agents if agent.workspace):
        folder = Path(os.path.normpath(expand(str(agent.workspace), {"CATALOG": str(catalog)})))
        # A workspace above its own declaration, such as the whole catalog, holds others too.
        own = agent.path.stem == "agent" and folder == agent.path.parent
        if catalog in folder.parents and (own or folder not in agent.path.parents):
            found.add(str(folder))
    return frozenset(found)
