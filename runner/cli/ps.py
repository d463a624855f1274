"""`cellrun ps`."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from runner.cli import flags, stepping
from runner.cli.output import show
from runner.evidence.folder import RunFolder
from runner.evidence.verdict import Mode
from runner.report.board import Board
from runner.run.history import read_events
from runner.util import codec
from runner.util.durations import clock
from runner.util.errors import UserError
from runner.util.text import dollars, one_line

SCHEMA = 1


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


@click.command("ps")
@flags.as_json
@flags.corpus
def command(*, as_json: bool, corpus_folder: Path | None) -> None:
    """List the cells that are running, and their seats."""
    runs = [status for run in stepping.running(corpus_folder) if (status := _status(run))]
    if as_json:
        show(json.dumps({"schema": SCHEMA, "runs": codec.encode(runs)}, indent=2))
    else:
        show("\n\n".join("\n".join(_lines(run)) for run in runs) or "No cell is running.")


def _status(run: RunFolder) -> RunStatus | None:
    """None for a run that has not logged its start, or has just gone."""
    board, elapsed = Board(), None
    try:
        origin = run.origin()
        for event in read_events(run):
            board.on_event(event)
            elapsed = event.elapsed + time.time() - event.fields["at"]
    except (UserError, FileNotFoundError):
        if run.is_running:
            raise
        return None
    if elapsed is None:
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
        pid=origin.pid,
        folder=str(run.path),
        catalog=origin.catalog,
        elapsed_seconds=round(elapsed, 1),
        timeout_seconds=board.timeout,
        api_equivalent_usd=board.usd,
        seats=seats,
    )


def _lines(run: RunStatus) -> Iterator[str]:
    limit = "" if run.phase == "shell" else f" of {clock(run.timeout_seconds)}"
    cost = dollars(run.api_equivalent_usd) if run.mode == Mode.LIVE else "free"
    yield (
        f"{one_line(run.run_id)}  {run.phase}  {clock(run.elapsed_seconds)}{limit}  "
        f"{run.mode}, {cost}  pid {run.pid}"
    )
    width = max((len(seat.id) for seat in run.seats), default=0)
    for seat in run.seats:
        row = f"  {seat.id:<{width}}  {seat.state:<8} {clock(seat.state_seconds):>5}"
        spend = f"  {dollars(seat.api_equivalent_usd):>8}  {one_line(seat.model or '')}"
        yield f"{row}  {seat.messages_sent:>3} sent{spend if seat.model else ''}"
