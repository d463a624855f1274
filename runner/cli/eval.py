"""`cellrun eval`."""

import json
import os
from pathlib import Path

import click

from runner.bus.names import checked_id
from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cli import completion, flags
from runner.cli.output import show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.ledger.row import row_of
from runner.evidence.ledger.statistics import rates
from runner.evidence.receipt import Receipt
from runner.report.text.run import rate_lines, run_report
from runner.run.request import RunRequest
from runner.schedule.evals import Trials, run_trials
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.text import one_line


@click.command("eval")
@click.argument("name", metavar="CELL", shell_complete=completion.cells)
@flags.rehearse
@flags.real_cli
@flags.switch("--keep", "Keep the catalog, and print its path.")
@flags.budget
@flags.trials
@flags.task
@flags.junit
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
    task: Path | None,
    junit: Path | None,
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
    request = RunRequest(
        cell=cell.name,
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

    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            done = run_trials(cell, corpus, request, trials or 1, interrupts, observer, report)
        if trials:
            show(_trials_json(done, trials) if as_json else _trials_text(done, trials))
        if junit:
            from runner.report.junit import write_junit

            write_junit(junit, done.receipts)
    return done.exit_code


def _trials_json(done: Trials, asked: int) -> str:
    summary = codec.encode(rates([row_of(receipt) for receipt in done.receipts]))
    ending = {"trials": asked, "verdict": done.verdict, "stopped": done.halt and done.halt.why}
    return json.dumps(codec.encode({"runs": done.receipts, "summary": ending | summary}), indent=2)


def _trials_text(done: Trials, asked: int) -> str:
    lines = [
        "",
        f"== {len(done.receipts)} of {asked} trials ==",
        *([f"stopped: {one_line(done.halt.why)}"] if done.halt else []),
        *rate_lines(rates([row_of(receipt) for receipt in done.receipts])),
        f"VERDICT: {done.verdict}",
    ]
    return "\n".join(lines)
