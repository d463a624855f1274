"""`cellrun seal`."""

from pathlib import Path

import click

from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cell.policy import read_policy
from runner.cell.variant import BASE
from runner.cell.varying import vary
from runner.cli import completion, flags
from runner.cli.output import show
from runner.probe.seal import seal_cell
from runner.report.text.seal import seal_report
from runner.util import codec


@click.command("seal")
@click.argument("name", metavar="CELL", shell_complete=completion.cells)
@click.option(
    "--variant",
    default=BASE,
    metavar="NAME",
    help="Under this variant.",
    shell_complete=completion.variants,
)
@flags.as_json
@flags.corpus
def command(*, name: str, variant: str, as_json: bool, corpus_folder: Path | None) -> None:
    """List, with digests, what the team of CELL will be able to see. Nothing is run."""
    path, corpus = find_cell(name, corpus_folder)
    seal = seal_cell(vary(load_cell(path), read_policy(corpus.policy_file), variant))
    show(codec.to_json(seal) if as_json else seal_report(seal))
