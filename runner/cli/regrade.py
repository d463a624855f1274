"""`cellrun regrade`."""

from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cli import completion, flags
from runner.cli.output import show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.folder import RunFolder
from runner.evidence.verdict import ExitCode
from runner.judge.scores import blank_record, read_scores
from runner.report.text.run import regrade_report
from runner.run.regrade import cell_today, judge_named, judged_receipt, regrade_order
from runner.run.request import Regrade
from runner.run.worker import perform
from runner.schedule.night.state import find_any_run
from runner.util.aio.interrupts import Interrupts


@click.command("regrade")
@click.argument("run", metavar="RUN", shell_complete=completion.runs)
@click.option("--judge", metavar="NAME", help="Run only this judge, and show all of its output.")
@flags.path(
    "--scores", help="A person's scores, for the rubric judges to take in place of a model's."
)
@flags.switch("--blank-scores", "Print a blank record for --scores, and stop.")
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
    here = Corpus.here(corpus_folder)
    source = find_any_run(here, run)
    earlier = judged_receipt(source)
    cell, corpus = cell_today(source, earlier, here)
    if blank_scores:
        show(blank_record(cell))
        return ExitCode.PASS
    if scores:
        read_scores(scores, cell)
    chosen = judge_named(cell, judge) if judge is not None else None
    asked = Regrade((chosen.id,) if chosen else None, scores)
    with Interrupts() as interrupts:
        preparing = regrade_order(source, cell, corpus, asked, budget, no_isolation)
        with watching(verbosity) as observer, preparing as order:
            receipt = perform(order, interrupts, observer)
        folder = RunFolder(order.workplace.runs / receipt.run_id)
        edited = digests(cell).world != earlier.digests.world
        report = regrade_report(earlier, receipt, folder, chosen, world_edited=edited)
        show(receipt.to_json() if as_json else report)
    return receipt.exit_code
