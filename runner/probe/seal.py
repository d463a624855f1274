"""The allow-list of what a cell gives its team."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.digests import digests, file_digest
from runner.cell.load import judge_scripts, kickoff_text
from runner.cell.model import Cell
from runner.cell.persona import supplied_text
from runner.check.fixtures.problems import fixture_problems
from runner.probe.likeness import exact
from runner.util.files import is_inside, remove_tree
from runner.world.build import build_world

_HELD_OUT = ("judges", "rehearsal", "probes")


@dataclass(frozen=True)
class SealedFile:
    path: str
    """In the catalog."""
    digest: str | None
    size: int
    executable: bool = False
    link: str | None = None
    same_as: str | None = None
    """A held-out file of the cell with the same content."""


@dataclass(frozen=True)
class SealedKickoff:
    sender: str
    to: str
    digest: str
    size: int


@dataclass(frozen=True)
class SealedCommand:
    """A seat, task, step or setup. The team sees what it leaves, and can list one that runs."""

    kind: str
    id: str
    workspace: str
    command: str
    env: Mapping[str, str]
    instructions: str = ""
    """What cellrun tells a seat from outside its workspace: its persona, and the bus lesson."""


@dataclass(frozen=True)
class SealWarning:
    """What is ahead of a fixture's HEAD, or would not reach a clone of the corpus."""

    path: str
    """From the cell's folder."""
    message: str
    fix: str | None


@dataclass(frozen=True, kw_only=True)
class Seal:
    schema: int = 1
    cell: str
    variant: str
    variant_digest: str | None
    digest: str
    """The `world` digest that receipts carry."""
    files: tuple[SealedFile, ...]
    kickoff: SealedKickoff | None
    commands: tuple[SealedCommand, ...]
    warnings: tuple[SealWarning, ...]


def seal_cell(cell: Cell) -> Seal:
    """The files come from a real build of the world, so the list cannot differ from a run's."""
    folder = Path(tempfile.mkdtemp(prefix="cellrun-seal-"))
    try:
        (catalog := folder / "catalog").mkdir()
        build_world(cell, catalog)
        held_out = _held_out(cell)
        files = tuple(_sealed(catalog, *each, held_out) for each in exact(catalog).items())
        kickoff = None
        if sent := cell.kickoff:
            size = (task := folder / "task").write_bytes(kickoff_text(sent).encode())
            kickoff = SealedKickoff(sent.sender, sent.recipient, file_digest(task), size)
    finally:
        remove_tree(folder)
    world, commands = digests(cell).world, tuple(_commands(cell))
    return Seal(
        cell=cell.name,
        variant=cell.variant,
        variant_digest=cell.variant_digest,
        digest=world,
        files=files,
        kickoff=kickoff,
        commands=commands,
        warnings=tuple(
            SealWarning(os.path.relpath(it.place.path, cell.folder), it.message, it.hint)
            for it in fixture_problems([copy.source for copy in cell.copies], cell.folder)
        ),
    )


def _sealed(catalog: Path, name: str, digest: str, held_out: Mapping[str, str]) -> SealedFile:
    path = catalog / name
    if path.is_symlink():
        return SealedFile(name, None, 0, link=os.readlink(path))
    status = path.stat()
    same_as = held_out.get(digest) if status.st_size else None
    return SealedFile(name, digest, status.st_size, bool(status.st_mode & 0o100), same_as=same_as)


def _held_out(cell: Cell) -> dict[str, str]:
    """The name of each file that the team must not see, by its digest."""
    folders = {folder: exact(cell.folder / folder) for folder in _HELD_OUT}
    found = {digest: f"{at}/{name}" for at in folders for name, digest in folders[at].items()}
    for script, _ in judge_scripts(cell):
        if not any(is_inside(script, cell.folder / folder) for folder in _HELD_OUT):
            found[file_digest(script)] = os.path.relpath(script, cell.folder)
    return found


def _commands(cell: Cell) -> Iterator[SealedCommand]:
    for setup in cell.setups:
        yield SealedCommand("setup", setup.label, setup.workspace, setup.command, setup.env)
    for step in cell.steps:
        yield SealedCommand("step", step.label, step.workspace, step.command, step.env)
    for seat in cell.seats:
        if seat.command:  # A canonical agent may have only tasks, or be declared by a step.
            yield SealedCommand(
                "seat", seat.id, seat.workspace, seat.command, seat.env, supplied_text(seat)
            )
        for task in seat.tasks:
            yield SealedCommand("task", task.id, seat.workspace, task.command, task.env)
