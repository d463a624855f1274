"""`cellrun clean`."""

from __future__ import annotations

import json
import time
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import flags
from runner.cli.output import show
from runner.debug.pruning import choose, is_in_use, look_at, remove_unless_in_use, size_of
from runner.debug.running import runs_below
from runner.schedule.journal import Journal
from runner.schedule.state import StateFolder
from runner.util.durations import parse_duration
from runner.util.locks import is_locked
from runner.util.text import one_line, plural
from runner.world.scratch import sweep

SCHEMA = 1


@click.command("clean")
@click.option("--older-than", metavar="AGE", help="Such as 12h or 30d.  [default: 7d]")
@click.option(
    "--keep-last",
    type=click.IntRange(min=0),
    metavar="N",
    help="Spare each cell's latest N runs, however old.  [default: 1]",
)
@click.option("--all", "everything", is_flag=True, help="The same as --older-than 0 --keep-last 0.")
@click.option("--paid", is_flag=True, help="Remove runs that cost money too.")
@click.option("-n", "--dry-run", is_flag=True, help="Only list what would go.")
@flags.as_json
@flags.corpus
def command(
    *,
    older_than: str | None,
    keep_last: int | None,
    everything: bool,
    paid: bool,
    dry_run: bool,
    as_json: bool,
    corpus_folder: Path | None,
) -> None:
    """Remove old runs from .eval-runs, and the catalogs that they kept.

    It never touches evidence/, or a run or a catalog that is in use.
    """
    if everything and (older_than is not None or keep_last is not None):
        raise click.UsageError("--all cannot go with --older-than or --keep-last.")
    age = 0.0 if everything else parse_duration("7d" if older_than is None else older_than)
    corpus, now = Corpus.require(corpus_folder), time.time()
    owed = _unrecorded(corpus)
    runs_found = [run for run in runs_below(corpus.runs) if run.run_id not in owed]
    pruning = choose(
        [look_at(run, now) for run in runs_found if not is_in_use(run)],
        older_than=age,
        keep_last=int(not everything) if keep_last is None else keep_last,
        paid=paid,
    )
    sizes = {}
    # Catalogs go first: only its run's receipt says where one is.
    for folder in (*pruning.catalogs, *pruning.runs):
        size = size_of(folder)
        if not is_locked(folder) if dry_run else remove_unless_in_use(folder):
            sizes[folder] = size
    if not dry_run:
        sweep()
    runs = [str(folder) for folder in pruning.runs if folder in sizes]
    catalogs = [str(folder) for folder in pruning.catalogs if folder in sizes]
    if as_json:
        found = {"runs": runs, "catalogs": catalogs, "bytes": sum(sizes.values())}
        spared = {"spared_paid_runs": pruning.spared_paid}
        show(json.dumps({"schema": SCHEMA, "dry_run": dry_run, **found, **spared}, indent=2))
        return
    for folder, size in sizes.items():
        show(f"{size / 1e6:8.1f} MB  {one_line(str(folder))}")
    show(
        f"{'would remove' if dry_run else 'removed'} {plural(len(runs), 'run')} and "
        f"{plural(len(catalogs), 'kept catalog')}: {sum(sizes.values()) / 1e6:.1f} MB"
    )
    if pruning.spared_paid:
        show(f"spared {plural(pruning.spared_paid, 'paid run')}; --paid removes those too")


def _unrecorded(corpus: Corpus) -> set[str]:
    """The runs that a killed `eval` or night has yet to put in the ledger."""
    journals = (Journal(corpus, StateFolder.of(corpus), rehearsed) for rehearsed in (False, True))
    unsettled = {each.run_id for journal in journals for each in journal.read() if not each.settled}
    return unsettled | {path.name for path in corpus.runs.glob("pending/*")}
