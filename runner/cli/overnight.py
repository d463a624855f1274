"""`cellrun overnight`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags, varying
from runner.cli.output import say, show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.events import Event, Observer
from runner.evidence.verdict import ExitCode
from runner.report.junit import write_junit
from runner.report.night_log import night_log
from runner.report.text.columns import WIDTH
from runner.report.text.night import summary_json, summary_text, write_summary
from runner.report.text.preview import preview_json, preview_text
from runner.schedule.arms import TRIALS_UNTIL_DECIDED
from runner.schedule.night.agenda import make_agenda
from runner.schedule.night.flow import prepare_night, run_night
from runner.schedule.night.request import NightRequest, selected_cells
from runner.schedule.night.state import StateFolder, detach
from runner.schedule.stop import Stop, explain
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.log import LogFormat
from runner.util.text import printable


@click.command("overnight")
@flags.switch("--dry-run", "Preview the night and its cost. The default.")
@flags.switch("--run", "Run it. Without --rehearse, this spends real money.")
@click.option(
    "--cell",
    "cells",
    multiple=True,
    metavar="NAME",
    shell_complete=completion.cells,
    help="A cell to run. Repeat it for more, in the order wanted.",
)
@flags.switch("--all", "everything", "Every cell that is not retired.")
@flags.path(
    "--state-dir",
    folder=True,
    help="Where the night is remembered, if not in the corpus's .eval-runs/overnight.",
)
@flags.rehearse
@flags.real_cli
@flags.budget
@flags.trials
@varying.options
@varying.until_decided
@flags.task
@flags.switch("--fresh", "Archive the results and spend, and start anew.")
@flags.switch("--retry-failed", "Run the cells that failed again.")
@flags.switch("--fail-fast", "Stop at the first FAIL.")
@flags.switch("--detach", "detached", "Return after the preflight.")
@flags.switch(
    "--allow-informational-reset-banner",
    "allow_banner",
    "Go on after a notice that usage limit resets are available.",
)
@flags.switch("--acknowledge-usage-stop", "acknowledge", "Archive STOPPED, and go on.")
@flags.no_isolation
@flags.junit
@flags.as_json
@verbosity
@flags.log_format
@flags.corpus
def command(
    *,
    dry_run: bool,
    run: bool,
    state_dir: Path | None,
    rehearse: bool,
    real_cli: bool,
    trials: int | None,
    variants: varying.AskedVariants,
    until_decided: bool,
    detached: bool,
    junit: Path | None,
    as_json: bool,
    verbosity: Verbosity,
    log_format: str | None,
    corpus_folder: Path | None,
    **asked: Any,
) -> int:
    """Preview a night of runs, one after another, or run it.

    The same command resumes a night: it skips each cell that has a result and has not changed.
    """
    if dry_run and run:
        raise click.UsageError("Give --dry-run or --run, not both.")
    corpus = Corpus.require(corpus_folder)
    request = NightRequest(
        corpus=corpus,
        state=StateFolder.of(corpus, state_dir),
        mode=flags.mode(rehearse=rehearse, real_cli=real_cli),
        trials=trials or (TRIALS_UNTIL_DECIDED if until_decided else 1),
        variants=variants.names(corpus, until_decided=until_decided),
        until_decided=until_decided,
        **asked,
    )
    names = selected_cells(request)
    if not run:
        return _preview(request, names, as_json=as_json)
    with prepare_night(request, names, [junit] if junit else [], say) as agenda:
        if isinstance(agenda, Stop):
            say(explain(agenda))
            if as_json:
                show(codec.to_json({"stopped": explain(agenda), "stop": agenda, "runs": []}))
            return ExitCode.STOPPED
        if detached and (pid := detach(request.state)):
            _announce(pid, request.state, as_json=as_json)
            return ExitCode.PASS
        with Interrupts() as interrupts:
            with _observing(request.state, verbosity, log_format, detached=detached) as observer:
                summary = run_night(agenda, interrupts, observer, write_summary)
            # A detached night prints into its log, which must stay one JSON object to a line.
            if not (detached and log_format == LogFormat.JSON):
                show(summary_json(summary) if as_json else summary_text(summary))
            if junit:
                write_junit(junit, [entry.receipt or entry for entry in summary.entries])
        return summary.exit_code


@contextlib.contextmanager
def _observing(
    state: StateFolder, verbosity: Verbosity, log_format: str | None, *, detached: bool
) -> Iterator[Observer]:
    """The log is always written. Standard error shows it if a format was asked for."""
    style = LogFormat(log_format or LogFormat.TEXT)
    echo = say if log_format and not detached else None
    with night_log(state.log, style, verbose=verbosity is Verbosity.VERBOSE, echo=echo) as log:
        if log_format or detached:
            yield log
            return
        with watching(verbosity) as progress:

            def both(event: Event) -> None:
                log(event)
                progress(event)

            yield both


def _preview(request: NightRequest, names: list[str], *, as_json: bool) -> int:
    agenda = make_agenda(request, names)
    show(codec.to_json(preview_json(agenda)) if as_json else preview_text(agenda, _as_a_run()))
    return ExitCode.REFUSED if agenda.broken or agenda.idle_arms else ExitCode.PASS


def _as_a_run() -> str:
    """This command line with `--run`, folded so that it can still be pasted."""
    given = sys.argv[sys.argv.index("overnight") + 1 :] if "overnight" in sys.argv else []
    lines = ["  cellrun overnight --run"]
    for word in (printable(shlex.quote(each)) for each in given if each != "--dry-run"):
        if len(lines[-1]) + len(word) + 3 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {word}"
    return " \\\n".join(lines)


def _announce(pid: int, state: StateFolder, *, as_json: bool) -> None:
    if as_json:
        show(codec.to_json({"pid": pid, "log": str(state.log), "summary": str(state.summary)}))
    else:
        show(f"The night is running as pid {pid}; `kill {pid}` ends it cleanly.")
        show(f"log: {state.log}\nsummary: {state.summary}")
