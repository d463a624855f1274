"""`cellrun status`."""

import datetime
import json
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.check.target import CheckTarget
from runner.cli import flags
from runner.cli.output import show
from runner.report.health import read_health
from runner.report.matrix import read_matrix
from runner.report.text.status import health_page, matrix_page
from runner.schedule.night.state import StateFolder
from runner.schedule.stop import read_stop
from runner.util import codec

SCHEMA = 1


@click.command("status")
@click.argument("path", required=False)
@flags.switch("--matrix", "Show each seat's and agent's role, model and tools.")
@flags.path(
    "--state-dir",
    folder=True,
    exists=True,
    help="The night's state folder, if not .eval-runs/overnight.",
)
@flags.as_json
@flags.corpus
def command(
    *,
    path: str | None,
    matrix: bool,
    state_dir: Path | None,
    as_json: bool,
    corpus_folder: Path | None,
) -> None:
    """Show the health of the corpus. This changes nothing and runs nothing of a cell's.

    With --matrix, PATH may be one cell, or any repository of agent definitions.
    """
    target = CheckTarget.named(path, corpus_folder)
    if matrix:
        found = read_matrix(target)
        data, lines = codec.encode(found), matrix_page(found)
    else:
        corpus = Corpus.require(target.root)
        stop = read_stop(StateFolder.of(corpus, state_dir).path)
        now = datetime.datetime.now(datetime.UTC)
        health = read_health(corpus, str(stop) if stop else None, now)
        data, lines = codec.encode(health), health_page(health)
    show(json.dumps({"schema": SCHEMA} | data, indent=2) if as_json else "\n".join(lines))
