"""`cellrun eval`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import click

from runner.bus.names import checked_id
from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cli import flags
from runner.cli.output import show
from runner.cli.watching import watching
from runner.report.run_text import run_report
from runner.run.options import Options
from runner.run.plan import make_plan
from runner.run.supervisor import run_cell
from runner.system.interrupts import Interrupts


@click.command("eval")
@click.argument("name", metavar="CELL")
@flags.rehearse
@flags.real_cli
@click.option("--keep", is_flag=True, help="Keep the catalog, and print its path.")
@flags.budget
@flags.as_json
@flags.no_isolation
@flags.corpus
@click.option("--host", metavar="NAME", help="The host name in the seats' display names.")
def command(
    *,
    name: str,
    rehearse: bool,
    real_cli: bool,
    keep: bool,
    budget: float | None,
    as_json: bool,
    no_isolation: bool,
    corpus_folder: Path | None,
    host: str | None,
) -> int:
    """Run CELL: a folder, a .kdl file, or a name in the corpus.

    Without --rehearse, a cell with Claude or Codex seats spends real money.
    """
    options = Options(
        mode=flags.mode(rehearse=rehearse, real_cli=real_cli),
        keep=keep or "ST2_EVAL_KEEP" in os.environ,
        no_isolation=no_isolation,
        budget=budget,
    )
    path, corpus = find_cell(name, corpus_folder)
    cell = load_cell(path)
    plan = make_plan(replace(cell, host=checked_id(host)) if host else cell, corpus, options)
    with Interrupts() as interrupts:
        with watching() as observer:
            receipt = run_cell(plan, interrupts, observer)
        show(receipt.to_json() if as_json else run_report(receipt, plan.runs / receipt.run_id))
    return receipt.exit_code
