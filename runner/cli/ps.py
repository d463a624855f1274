"""`cellrun ps`."""

from collections.abc import Iterator
from pathlib import Path

import click

from runner.cli import flags, stepping
from runner.cli.output import show
from runner.debug.running import RunStatus, status_of
from runner.evidence.verdict import Mode
from runner.util import codec
from runner.util.durations import clock
from runner.util.text import aligned, dollars, one_line

SCHEMA = 1


@click.command("ps")
@flags.as_json
@flags.corpus
def command(*, as_json: bool, corpus_folder: Path | None) -> None:
    """List the cells that are running, and their seats."""
    runs = [status for run in stepping.running(corpus_folder) if (status := status_of(run))]
    if as_json:
        show(codec.to_json({"schema": SCHEMA, "runs": codec.encode(runs)}))
    else:
        show("\n\n".join("\n".join(_lines(run)) for run in runs) or "No cell is running.")


def _lines(run: RunStatus) -> Iterator[str]:
    limit = "" if run.phase == "shell" else f" of {clock(run.timeout_seconds)}"
    cost = dollars(run.api_equivalent_usd) if run.mode == Mode.LIVE else "free"
    yield (
        f"{one_line(run.run_id)}  {run.phase}  {clock(run.elapsed_seconds)}{limit}  "
        f"{run.mode}, {cost}  pid {run.pid}{f' on {one_line(run.worker)}' if run.worker else ''}"
    )
    rows = []
    for seat in run.seats:
        spend = (dollars(seat.api_equivalent_usd), one_line(seat.model)) if seat.model else ("", "")
        sent = f"{seat.messages_sent} sent"
        rows.append((seat.id, seat.state, clock(seat.state_seconds), sent, *spend))
    yield from aligned(rows, "  ", right=(2, 3, 4))
