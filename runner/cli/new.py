"""`cellrun new`."""

import os
import shlex
from pathlib import Path

import click

from runner.authoring.scaffold import LINEUPS, MOST_SEATS, USUAL_SEATS, write_cell
from runner.cell.corpus import Corpus, find_cell
from runner.cli import flags
from runner.cli.output import say, show
from runner.util.text import one_line, plural, printable

_MOST_GAPS_SHOWN = 10


@click.command("new")
@click.argument("name", required=False)
@click.option(
    "--harness",
    type=click.Choice(LINEUPS),
    help=f"Who plays the seats (default: {LINEUPS[0]}). With `none`, the cell needs no model.",
)
@flags.count(
    "--seats",
    0,
    MOST_SEATS,
    f"How many seats (default: {USUAL_SEATS}, or with --harness none, no team at all).",
)
@click.option(
    "--rehearsal-from",
    "run",
    metavar="RUN",
    help="Write no cell: draft a cell's rehearsal from the commits and messages of a passing run.",
)
@flags.switch("--force", "With --rehearsal-from, replace the rehearsal.")
@flags.corpus
def command(
    *,
    name: str | None,
    harness: str | None,
    seats: int | None,
    run: str | None,
    force: bool,
    corpus_folder: Path | None,
) -> None:
    """Write cells/NAME: a small cell with a task, judges, a rehearsal and probes, all passing.

    It goes into the nearest corpus, or starts one here. With --rehearsal-from, NAME is a cell that
    exists, and is by default the run's own.
    """
    if run is not None:
        if harness or seats is not None:
            raise click.UsageError("--rehearsal-from takes the seats from the run.")
        _draft(run, name, corpus_folder, force=force)
    elif force:
        raise click.UsageError("--force needs --rehearsal-from: a cell is never overwritten.")
    elif name is None:
        raise click.UsageError("Give the new cell a NAME.")
    else:
        _scaffold(name, harness or LINEUPS[0], seats, corpus_folder)


def _scaffold(name: str, lineup: str, seats: int | None, corpus_folder: Path | None) -> None:
    start = (corpus_folder or Path.cwd()).resolve()
    corpus = (None if corpus_folder else Corpus.around(start)) or Corpus(start)
    folder = write_cell(corpus, name, lineup, seats)
    parts = ", ".join(path.name + "/" * path.is_dir() for path in sorted(folder.iterdir()))
    show(printable(f"wrote {os.path.relpath(folder)}: {parts}"))
    _suggest(folder, "check", "eval --rehearse", "probe")


def _draft(written: str, name: str | None, corpus_folder: Path | None, *, force: bool) -> None:
    from runner.authoring.drafting import draft_rehearsal
    from runner.cell.load import load_cell
    from runner.evidence.folder import find_run

    corpus = find_cell(name, corpus_folder)[1] if name else Corpus.here(corpus_folder)
    run = find_run(corpus.runs, written)
    own = corpus.cell_file(run.cell) if run.cell in corpus.names() else run.origin().cell_file
    cell = load_cell(find_cell(name or str(own), corpus_folder)[0])
    draft = draft_rehearsal(run, cell, replace=force)
    counts = "".join(f", {plural(count, noun)}" for noun, count in draft.counts.items())
    where = os.path.relpath(draft.folder)
    seats = plural(len(draft.seats), "seat")
    show(printable(f"drafted {where} from {run.run_id}: {seats}{counts}"))
    if draft.replaced:
        show(printable(f"the old rehearsal is now {draft.replaced}"))
    if draft.stale:
        say("warning: the cell's world has changed since that run, so the draft may not fit it")
    for gap in draft.gaps[:_MOST_GAPS_SHOWN]:
        say(f"not replayed: {one_line(gap)}")
    if (more := len(draft.gaps) - _MOST_GAPS_SHOWN) > 0:
        say(f"not replayed: {more} more")
    _suggest(cell.folder, "eval --rehearse", "probe --auto")


def _suggest(folder: Path, *commands: str) -> None:
    cell = shlex.quote(os.path.relpath(folder))
    say(printable("\n".join(["next, all free:", *(f"  cellrun {c} {cell}" for c in commands)])))
