"""What the commands that step into a run share: finding it, and naming a seat."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

from runner.cell.corpus import Corpus
from runner.cli import completion
from runner.debug.running import running_runs, terminals_of
from runner.evidence.folder import RunFolder


def running(corpus_folder: Path | None) -> list[RunFolder]:
    return running_runs(Corpus.here(corpus_folder))


def _seats(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    runs = running_runs(completion.corpus_of(context))
    return completion.offer((place.record.id for run in runs for place in terminals_of(run)), typed)


def _runs(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    runs = running_runs(completion.corpus_of(context))
    return completion.offer((name for run in runs for name in (run.cell, run.run_id)), typed)


seat = click.argument("seat", shell_complete=_seats)
which_run = click.option(
    "--run",
    "which",
    metavar="RUN",
    shell_complete=_runs,
    help="A cell or a run id, if several running cells have such a seat.",
)
