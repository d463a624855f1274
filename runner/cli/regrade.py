"""`cellrun regrade`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cell.grammar.judges import Ask, Judge
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.cli import completion, flags
from runner.cli.output import show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode
from runner.judge.scores import blank_record, read_scores
from runner.report.text.regrade import regrade_report
from runner.run.options import Options
from runner.run.plan import make_plan
from runner.run.regrade import judged_receipt, regrade
from runner.sandbox.confine import Isolation
from runner.schedule.journal import find_any_run
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError, suggestion


@click.command("regrade")
@click.argument("run", metavar="RUN", shell_complete=completion.runs)
@click.option("--judge", metavar="NAME", help="Run only this judge, and show all of its output.")
@click.option(
    "--scores",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="A person's scores, for the rubric judges to take in place of a model's.",
)
@click.option("--blank-scores", is_flag=True, help="Print a blank record for --scores, and stop.")
@flags.budget
@flags.as_json
@verbosity
@flags.no_isolation
@flags.corpus
def command(
    *,
    run: str,
    judge: str | None,
    scores: Path | None,
    blank_scores: bool,
    budget: float | None,
    as_json: bool,
    verbosity: Verbosity,
    no_isolation: bool,
    corpus_folder: Path | None,
) -> int:
    """Run today's judges on the world that RUN left. No seat is started.

    RUN is a run id, a unique prefix of one, a cell's name, `last`, or a run's folder. Only a judge
    that calls a model costs anything, and never for a rehearsal.
    """
    if blank_scores and (scores or as_json):
        raise click.UsageError("--blank-scores cannot be combined with --scores or --json.")
    here = Corpus.require(corpus_folder) if corpus_folder else Corpus.around(Path.cwd())
    source = find_any_run(here or Corpus(Path.cwd()), run)
    earlier = judged_receipt(source)
    cell, corpus = cell_today(source, earlier, here)
    if blank_scores:
        show(blank_record(cell))
        return ExitCode.PASS
    if scores:
        read_scores(scores, cell)
    chosen = _judge_named(cell, judge) if judge is not None else None
    only = [chosen.id] if chosen else None
    options = Options(
        mode=earlier.mode,
        no_isolation=no_isolation or earlier.isolation is Isolation.NONE,
        budget=budget,
        runs=source.path.parent,
        judges_only=True,
        scores=scores.absolute() if scores else None,
    )
    plan = make_plan(cell, corpus, options)
    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            receipt = regrade(plan, source, interrupts, observer, only=only)
        folder = RunFolder(plan.runs / receipt.run_id)
        edited = plan.digests.world != earlier.digests.world
        show(
            receipt.to_json()
            if as_json
            else regrade_report(earlier, receipt, folder, chosen, world_edited=edited)
        )
    return receipt.exit_code


def cell_today(source: RunFolder, earlier: Receipt, here: Corpus | None) -> tuple[Cell, Corpus]:
    """A corpus that was moved or copied with its runs uses its own cell, not the old one."""
    path = Path(source.origin().cell_file)
    name = path.parent.name
    was_in_a_corpus = path.parent.parent.name == "cells"
    moved = was_in_a_corpus and not source.path.is_relative_to(path.parents[2])
    if here and moved and source.path.is_relative_to(here.root) and name in here.names():
        path = here.cell_file(name)
    if not path.is_file():
        raise UserError(f"the cell of {source.run_id} is gone: there is no {path}")
    cell = replace(load_cell(path), name=earlier.cell)
    return cell, Corpus.around(path.parent) or Corpus(path.parent)


def _judge_named(cell: Cell, written: str) -> Judge:
    """By its name, its id, or a part of its name that no other judge's has."""
    exact = [judge for judge in cell.judges if written in (judge.name, judge.id)]
    found = exact or [judge for judge in cell.judges if written.lower() in judge.name.lower()]
    if len(found) != 1:
        ids = [judge.id for judge in found or cell.judges]
        problem = f"{len(found)} judges that match" if found else "no judge"
        hint = f"choose one of: {', '.join(ids)}" if found else suggestion(written, ids)
        raise UserError(f"{cell.name} has {problem} `{written}`", hint)
    if isinstance(found[0].check, Ask):
        raise UserError(f"the judge `{found[0].name}` needs a live seat, so it cannot be run again")
    return found[0]
