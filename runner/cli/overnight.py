"""`cellrun overnight`."""

import contextlib
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.cli import completion, flags, queueing, varying
from runner.cli.output import say, show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.events import Event, Observer, Remark
from runner.evidence.verdict import ExitCode
from runner.report.junit import write_junit
from runner.report.markdown import night_markdown, no_night_markdown, write_markdown
from runner.report.night_log import night_log
from runner.report.notifying import Notifier, Occasion
from runner.report.text.columns import WIDTH
from runner.report.text.night import headline, summary_json, summary_text, write_summary
from runner.report.text.preview import preview_json, preview_text
from runner.schedule.arms import TRIALS_UNTIL_DECIDED
from runner.schedule.capacity import Jobs
from runner.schedule.journal import Entry, Fate
from runner.schedule.night.agenda import make_agenda
from runner.schedule.night.detaching import Forked, LeftBehind, fork_night
from runner.schedule.night.flow import Audience, prepare_night, run_night
from runner.schedule.night.request import NightRequest, selected_cells
from runner.schedule.night.state import StateFolder
from runner.schedule.night.summary import Summary
from runner.schedule.night.venue import require_dask
from runner.schedule.stop import Stop, explain
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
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
@queueing.jobs
@queueing.provider_jobs
@click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Run on the workers of this Dask scheduler, one run to a thread unless --jobs is less.",
)
@flags.switch("--without-cluster", "Resume here, giving up the results that workers may hold.")
@queueing.until
@queueing.max_plan_use
@flags.switch(
    "--wait-for-reset", "Wait out a plan's limit, and clear a stop whose reset has passed."
)
@click.option(
    "--notify",
    metavar="COMMAND",
    help="Give it the summary on standard input when the night ends, stops or starts to wait.",
)
@queueing.min_pass_rate
@flags.switch("--any-branch", "Accept a clean checkout that is not on main.")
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
@flags.markdown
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
    jobs: int,
    provider_jobs: Mapping[str, int],
    cluster: str | None,
    notify: str | None,
    detached: bool,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
    verbosity: Verbosity,
    log_format: str | None,
    corpus_folder: Path | None,
    **asked: Any,
) -> int:
    """Preview a night of runs, or run it.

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
        jobs=Jobs(_job_count(jobs, cluster, run=run), provider_jobs, on_this_machine=not cluster),
        cluster=cluster,
        **asked,
    )
    if not run:
        return _preview(request, selected_cells(request), as_json=as_json)
    forked = fork_night() if detached else None
    if isinstance(forked, LeftBehind):
        if (code := forked.wait()) is None:
            _announce(forked.night, request.state, as_json=as_json)
        return code or ExitCode.PASS
    output = _Output(as_json, junit, markdown, verbosity, log_format, forked)
    with Notifier(notify or read_policy(corpus.policy_file).notify, request, say) as notifier:
        try:
            return _run(request, output, notifier)
        except UserError as error:
            # Under cron, nobody would otherwise hear that no night took place.
            headline = f"the night was refused: {error.message}"
            notifier.tell(Occasion.REFUSED, headline, f"{error}\n", ExitCode.REFUSED)
            output.write_no_night(headline)
            raise


def _job_count(jobs: int, cluster: str | None, *, run: bool) -> int:
    """A night takes on workers as they come. A preview counts those that are there."""
    source = click.get_current_context().get_parameter_source("jobs")
    if cluster == "":
        raise click.UsageError("--cluster needs an address, such as tcp://10.0.0.1:8786.")
    if not cluster or source is not click.core.ParameterSource.DEFAULT:
        return jobs
    if run:
        return flags.MOST_JOBS
    require_dask()
    from runner.schedule.night.on_a_cluster import threads_of

    return min(max(1, threads_of(cluster)), flags.MOST_JOBS)


@dataclass(frozen=True)
class _Output:
    as_json: bool
    junit: Path | None
    markdown: Path | None
    verbosity: Verbosity
    log_format: str | None
    detached: Forked | None

    def write_no_night(self, why: str) -> None:
        """Otherwise CI would publish the files of an earlier night."""
        with contextlib.suppress(OSError):  # The reason matters more, and may be this very disk.
            if self.junit:
                write_junit(self.junit, [Entry("night", 1, Fate.REFUSED, note=why)])
            if self.markdown:
                write_markdown(self.markdown, no_night_markdown(why))


def _run(request: NightRequest, output: _Output, notifier: Notifier) -> int:
    files = [path for path in (output.junit, output.markdown) if path]

    def tell(summary: Summary) -> None:
        is_cut_short = summary.exit_code >= ExitCode.STOPPED or (
            summary.halt and summary.halt.exit_code is not ExitCode.PASS
        )
        occasion = Occasion.STOPPED if is_cut_short else Occasion.ENDED
        code = summary.exit_code if summary.ended_at else None
        occasion = occasion if summary.ended_at else Occasion.WAITING
        notifier.tell(occasion, headline(summary), summary_text(summary), code)

    with prepare_night(request, selected_cells(request), files, say) as night:
        if isinstance(night, Stop):
            say(why := explain(night))
            notifier.tell(Occasion.STOPPED, why, f"{why}\n", ExitCode.STOPPED)
            output.write_no_night(why)
            if output.as_json:
                show(codec.to_json({"stopped": why, "stop": night, "runs": []}))
            return ExitCode.STOPPED
        with Interrupts() as interrupts:
            if output.detached:
                output.detached.detach(request.state)
            with _observing(request.state, output) as observer:
                notifier.log = lambda text: observer(Remark(text))
                summary = run_night(night, interrupts, Audience(observer, write_summary, tell))
                tell(summary)
                notifier.wait()
            # A detached night prints into its log, which must stay one JSON object to a line.
            if not (output.detached and output.log_format == LogFormat.JSON):
                show(summary_json(summary) if output.as_json else summary_text(summary))
            if output.junit:
                write_junit(output.junit, [entry.receipt or entry for entry in summary.entries])
            if output.markdown:
                write_markdown(output.markdown, night_markdown(summary))
        return summary.exit_code


@contextlib.contextmanager
def _observing(state: StateFolder, output: _Output) -> Iterator[Observer]:
    """The log is always written. Standard error shows it if a format was asked for."""
    log_format, detached, verbosity = output.log_format, output.detached, output.verbosity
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
    agenda = make_agenda(request, names).without_needless_trials()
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
