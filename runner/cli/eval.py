"""`cellrun eval`."""

import os
from collections.abc import Mapping
from pathlib import Path

import click

from runner.bus.names import checked_id
from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cli import completion, flags, queueing, varying
from runner.cli.output import show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.receipt import Receipt
from runner.report.text.run import run_report
from runner.run.request import RunRequest
from runner.schedule.arms import TRIALS_UNTIL_DECIDED
from runner.schedule.capacity import Jobs
from runner.schedule.evals import EvalRequest, arms_of, run_trials
from runner.util.aio.interrupts import Interrupts


@click.command("eval")
@click.argument("name", metavar="CELL", shell_complete=completion.cells)
@flags.rehearse
@flags.real_cli
@flags.switch("--keep", "Keep the catalog, and print its path.")
@flags.budget
@flags.trials
@varying.options
@varying.until_decided
@queueing.jobs
@queueing.provider_jobs
@queueing.min_pass_rate
@flags.task
@flags.junit
@flags.markdown
@flags.as_json
@verbosity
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
    trials: int | None,
    variants: varying.AskedVariants,
    until_decided: bool,
    jobs: int,
    provider_jobs: Mapping[str, int],
    min_pass_rate: float | None,
    task: Path | None,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    verbosity: Verbosity,
    no_isolation: bool,
    corpus_folder: Path | None,
    host: str | None,
) -> int:
    """Run CELL: a folder, a .kdl file, or a name in the corpus.

    Without --rehearse, a cell with model seats spends real money.
    """
    mode = flags.mode(rehearse=rehearse, real_cli=real_cli)
    path, corpus = find_cell(name, corpus_folder)
    cell = load_cell(path)
    arms = arms_of(cell, corpus, variants.names(corpus, until_decided=until_decided))
    trials = trials or (TRIALS_UNTIL_DECIDED if until_decided else 1 if arms[1:] else None)
    request = RunRequest(
        cell=cell.name,
        sequential_test=until_decided,
        mode=mode,
        keep=keep or "ST2_EVAL_KEEP" in os.environ,
        no_isolation=no_isolation,
        budget=budget,
        host=checked_id(host) if host else None,
        task=task,
    )

    def report(receipt: Receipt) -> None:
        if not as_json:
            show(run_report(receipt, corpus.runs.absolute() / receipt.run_id))
        elif trials is None:
            show(receipt.to_json())

    asked = EvalRequest(
        arms, corpus, request, trials or 1, Jobs(jobs, provider_jobs), min_pass_rate
    )
    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            # While other runs go on, a report would land in the middle of their progress.
            done = run_trials(asked, interrupts, observer, report if jobs == 1 else lambda _: None)
        for receipt in sorted(done.receipts, key=lambda it: it.trial or 0) if jobs > 1 else ():
            report(receipt)
        if trials:
            from runner.report.text.trials import trials_json, trials_text

            show((trials_json if as_json else trials_text)(done))
        if junit:
            from runner.report.junit import write_junit

            write_junit(junit, [entry.receipt or entry for entry in done.entries])
        if markdown:
            from runner.report.markdown import trials_markdown, write_markdown

            write_markdown(markdown, trials_markdown(done))
    return done.exit_code
