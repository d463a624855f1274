"""`cellrun seal`."""

from pathlib import Path

import click

from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cli import completion, flags
from runner.cli.output import show
from runner.probe.seal import seal_cell
from runner.report.text.seal import seal_report
from runner.util import codec


@click.command("seal")
@click.argument("name", metavar="CELL", shell_complete=completion.cells)
@flags.as_json
@flags.corpus
def command(*, name: str, as_json: bool, corpus_folder: Path | None) -> None:
    """List, with digests, what the team of CELL will be able to see. Nothing is run."""
    seal = seal_cell(load_cell(find_cell(name, corpus_folder)[0]))
    show(codec.to_json(seal) if as_json else seal_report(seal))
