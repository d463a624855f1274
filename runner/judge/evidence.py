"""The one body of evidence, made from the run's folder and the catalog before the first judge."""

import functools
import json
import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from runner.bus.box import Box
from runner.cell.model import RUNNER_FOLDERS, Cell
from runner.evidence.folder import RunFolder
from runner.evidence.messages import Delivery, read_deliveries
from runner.evidence.repositories import (
    Repositories,
    RepositoryChanges,
    Starts,
    read_starts,
    start_file,
    write_repositories,
)
from runner.evidence.trajectories import Trajectory, export_trajectories, read_trajectories
from runner.git.untrusted import safe_view
from runner.judge.git.reader import find_repositories
from runner.judge.notes import Note, note_of
from runner.util import codec
from runner.util.errors import UserError
from runner.util.python import own_command
from runner.util.text import one_line

TIME_TO_READ = 60.0


T = TypeVar("T")
SandboxedShell = Callable[[str, float], Awaitable[tuple[int | None, bytes]]]
"""Runs a script in the judges' sandbox, with a time limit. Gives its exit code and output."""


class _OverwhelmedError(UserError):
    pass


@dataclass(frozen=True)
class Evidence:
    cell: Cell
    catalog: Path
    deliveries: tuple[Delivery, ...] = ()
    unread: Mapping[str, list[str]] = field(default_factory=dict)
    """The names left in each inbox."""
    trajectories: tuple[Trajectory, ...] = ()
    repositories: tuple[RepositoryChanges, ...] = ()
    gap: str | None = None
    """Why nothing is known of the repositories."""
    gap_is_the_teams: bool = False
    """They could be read at the start, and what the team left is too much for the reader."""

    @functools.cached_property
    def notes(self) -> list[Note]:
        known = self.cell.participants
        return [note_of(n, delivery, known) for n, delivery in enumerate(self.deliveries, 1)]


async def record_start(
    cell: Cell, folder: RunFolder, catalog: Path, shell: SandboxedShell
) -> Starts:
    """Raises a `UserError` if the repositories cannot be read."""
    present = find_repositories(catalog)
    starts = await _read(Starts, shell, cell, catalog) if present else Starts(())
    codec.write(start_file(folder), starts)
    return starts


def refuse_damaged_fixtures(cell: Cell, starts: Starts) -> None:
    """A step may damage a repository as the team's task. One that is stored so has rotted."""
    for start in (each for each in starts.repositories if each.problem):
        stored = (copy.source / start.path / "_git" for copy in cell.copies)
        for frozen in filter(Path.is_dir, stored):
            with safe_view(frozen) as view:
                if view.maybe("fsck", "--no-dangling") is None:
                    raise UserError(
                        f"{frozen}: git cannot read this repository, so no team is started on it",
                        "freeze it again with `cellrun freeze`, and keep line-end conversion away",
                    )


async def gather(cell: Cell, folder: RunFolder, catalog: Path, shell: SandboxedShell) -> Evidence:
    """Also leaves the trajectories and diffs in `folder`, for shell judges and for people."""
    trajectories = read_trajectories(folder, (seat.id for seat in cell.seats))
    export_trajectories(folder, trajectories)
    found, gap, is_the_teams = Repositories(()), None, False
    try:
        if not (start := start_file(folder)).exists():
            raise UserError("the run did not record where its repositories started")
        if read_starts(start) or find_repositories(catalog):
            found = await _read(Repositories, shell, cell, catalog, str(start))
        write_repositories(folder, found)
    except UserError as error:
        gap, is_the_teams = error.message, isinstance(error, _OverwhelmedError)
    return Evidence(
        cell=cell,
        catalog=catalog,
        deliveries=tuple(read_deliveries(folder.messages)),
        unread={name: Box.flat(catalog, name).unread_names() for name in cell.participants},
        trajectories=trajectories,
        repositories=found.repositories,
        gap=gap,
        gap_is_the_teams=is_the_teams,
    )


async def _read(kind: type[T], shell: SandboxedShell, cell: Cell, catalog: Path, *more: str) -> T:
    boxes = [Box.flat("", name) for name in cell.participants]
    on_the_bus = [at for b in boxes for at in (b.inbox, b.archive, b.status, b.context, b.links)]
    arguments = (str(catalog), json.dumps([*RUNNER_FOLDERS, *on_the_bus]), *more)
    command = own_command("runner.judge.git.reader", *arguments)
    code, output = await shell(shlex.join(command), TIME_TO_READ)
    if code == 0:
        return codec.decode(kind, json.loads(output.splitlines()[-1]))
    if code is None:
        raise _OverwhelmedError(f"the repositories could not be read in {TIME_TO_READ:.0f}s")
    said = one_line(output[-300:].decode(errors="replace")) or f"exit {code}"
    raise UserError(f"the repositories could not be read: {said}")
