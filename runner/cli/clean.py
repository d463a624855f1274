"""`cellrun clean`."""

from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import flags
from runner.cli.output import show
from runner.debug.pruning import prune
from runner.util import codec
from runner.util.durations import parse_duration
from runner.util.text import one_line, plural

SCHEMA = 1


@click.command("clean")
@click.option("--older-than", metavar="AGE", help="Such as 12h or 30d.  [default: 7d]")
@flags.count("--keep-last", 0, None, "Spare each cell's latest N runs, however old.  [default: 1]")
@flags.switch("--all", "everything", "The same as --older-than 0 --keep-last 0.")
@flags.switch("--paid", "Remove runs that cost money too.")
@flags.switch("-n", "--dry-run", "Only list what would go.")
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
    """Remove old runs from .eval-runs, the catalogs that they kept, and unused results of setups.

    It never touches evidence/, or a run or a catalog that is in use.
    """
    if everything and (older_than is not None or keep_last is not None):
        raise click.UsageError("--all cannot go with --older-than or --keep-last.")
    age = 0.0 if everything else parse_duration("7d" if older_than is None else older_than)
    keep_last = int(not everything) if keep_last is None else keep_last
    corpus = Corpus.require(corpus_folder)
    pruning, sizes = prune(corpus, older_than=age, keep_last=keep_last, paid=paid, dry_run=dry_run)
    runs = [str(folder) for folder in pruning.runs if folder in sizes]
    catalogs = [str(folder) for folder in pruning.catalogs if folder in sizes]
    setups = [str(folder) for folder in pruning.setups if folder in sizes]
    if as_json:
        found = {"runs": runs, "catalogs": catalogs, "setups": setups, "bytes": sum(sizes.values())}
        spared = {"spared_paid_runs": pruning.spared_paid}
        show(codec.to_json({"schema": SCHEMA, "dry_run": dry_run, **found, **spared}))
        return
    for folder, size in sizes.items():
        show(f"{size / 1e6:8.1f} MB  {one_line(str(folder))}")
    cached = f", {plural(len(setups), 'cached setup')}" if setups else ""
    show(
        f"{'would remove' if dry_run else 'removed'} {plural(len(runs), 'run')}{cached} and "
        f"{plural(len(catalogs), 'kept catalog')}: {sum(sizes.values()) / 1e6:.1f} MB"
    )
    if pruning.spared_paid:
        show(f"spared {plural(pruning.spared_paid, 'paid run')}; --paid removes those too")
