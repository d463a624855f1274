"""Finding runs, wherever their folders are, and the seats of those that are running."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.evidence.events import RunStarted, read_events
from runner.evidence.folder import RunFolder, run_folders
from runner.report.board import Board
from runner.terminal.registry import Registry, TerminalRecord
from runner.util.errors import UserError, suggestion
from runner.world.scratch import PREFIX, temporary_root

_DEEPEST = 4


@dataclass(frozen=True)
class LiveTerminal:
    """A terminal of a running run."""

    run: RunFolder
    registry: Registry
    record: TerminalRecord


def runs_below(folder: Path, depth: int = _DEEPEST) -> Iterator[RunFolder]:
    """A corpus's own runs, and those that nights and probes keep in folders beside them."""
    runs = run_folders(folder)
    yield from runs
    taken = {run.path for run in runs}
    for path in sorted(folder.glob("*/")) if depth > 1 else ():
        if path not in taken and not path.is_symlink():
            yield from runs_below(path, depth - 1)


def running_runs(corpus: Corpus | None) -> list[RunFolder]:
    """Oldest first: the corpus's, and all of this user's that share our temporary folder."""
    paths = {run.path.resolve() for run in runs_below(corpus.runs)} if corpus else set()
    for root in temporary_root().glob(f"{PREFIX}*"):
        try:
            if root.lstat().st_uid == os.geteuid():
                paths.add((root / "run").readlink().resolve())
        except OSError:
            continue
    runs = [RunFolder(path) for path in sorted(paths, key=lambda path: path.name)]
    return [run for run in runs if run.is_running and run.events.exists()]


def terminals_of(run: RunFolder) -> list[LiveTerminal]:
    if run.is_elsewhere:
        return []
    registry = Registry(Path(run.origin().catalog, "pty"))
    return [LiveTerminal(run, registry, record) for record in registry.records()]


def find_seat(runs: Sequence[RunFolder], seat: str, which: str | None) -> LiveTerminal:
    """By its id, or the end of one, such as `sup`. `which` is a cell, or the start of a run id."""
    chosen = [run for run in runs if which in (None, run.cell) or run.run_id.startswith(str(which))]
    if not chosen:
        raise UserError(
            f"no run of `{which}` is running" if which else "no cell is running",
            "`cellrun ps` lists those that are; `cellrun report last` replays a finished run",
        )
    places = [place for run in chosen for place in terminals_of(run)]
    exact = [place for place in places if place.record.id == seat]
    found = exact or [place for place in places if place.record.id.endswith(f".{seat}")]
    if not found:
        known = sorted({place.record.id for place in places})
        hint = suggestion(seat, known) if known else "no seat has started"
        if not known and any(run.is_elsewhere for run in chosen):
            hint = "a cluster's seats can be watched only on their worker, which `cellrun ps` names"
        raise UserError(f"no running cell has a seat `{seat}`", hint)
    if len(found) > 1:
        choices = ", ".join(f"{place.record.id} --run {place.run.run_id}" for place in found)
        raise UserError(f"`{seat}` names {len(found)} seats", f"choose one: {choices}")
    return found[0]


@dataclass(frozen=True)
class SeatStatus:
    id: str
    state: str
    state_seconds: float
    model: str | None
    messages_sent: int
    api_equivalent_usd: float | None


@dataclass(frozen=True)
class RunStatus:
    run_id: str
    cell: str
    mode: str
    phase: str
    pid: int
    folder: str
    catalog: str
    elapsed_seconds: float
    timeout_seconds: float
    api_equivalent_usd: float | None
    seats: tuple[SeatStatus, ...]
    worker: str | None
    """On a cluster, whose machine `pid` is then on."""


def status_of(run: RunFolder) -> RunStatus | None:
    """None for a run that has not logged its start, or has just gone."""
    board, elapsed, started = Board(), None, None
    try:
        origin = None if run.is_elsewhere else run.origin()
        for event in read_events(run):
            started = event if isinstance(event, RunStarted) else started
            board.on_event(event)
            elapsed = event.elapsed + time.time() - event.at
    except (UserError, FileNotFoundError):
        if run.is_running:
            raise
        return None
    if elapsed is None or started is None:
        return None
    seats = tuple(
        SeatStatus(
            id=name,
            state=seat.state,
            state_seconds=round(elapsed - seat.since, 1),
            model=seat.model,
            messages_sent=seat.sent,
            api_equivalent_usd=board.usd_by_owner.get(name, 0.0),
        )
        for name, seat in board.seats.items()
    )
    return RunStatus(
        run_id=run.run_id,
        cell=board.cell,
        mode=board.mode,
        phase=board.phase,
        pid=origin.pid if origin else started.pid or 0,
        worker=started.worker,
        folder=str(run.path),
        catalog=origin.catalog if origin else "",
        elapsed_seconds=round(elapsed, 1),
        timeout_seconds=board.timeout,
        api_equivalent_usd=board.usd,
        seats=seats,
    )
