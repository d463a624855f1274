"""Running a night: recover what the last one left, refuse what is unsound, then queue the rest."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.evidence.events import Observer, Remark
from runner.evidence.ledger.catalog import FILE as CATALOG
from runner.evidence.ledger.catalog import write_catalog
from runner.evidence.ledger.row import row_of
from runner.evidence.ledger.statistics import Rates, rates
from runner.evidence.verdict import ExitCode, Verdict
from runner.run.plan import task_variant
from runner.run.request import Order
from runner.schedule import stop
from runner.schedule.evals import record_pending
from runner.schedule.executor import Workers
from runner.schedule.journal import Attempt, Entry, Fate
from runner.schedule.night.agenda import Agenda, Item, make_agenda
from runner.schedule.night.preflight import require_clean_main, require_sound
from runner.schedule.night.request import NightRequest
from runner.schedule.scheduler import Halt, Queued, Scheduler
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import one_line
from runner.world.snapshot import take_snapshot

Log = Callable[[str], None]

_SHARE_FOR_PROGRESS = 0.02


@dataclass(frozen=True)
class Summary:
    request: NightRequest
    entries: tuple[Entry, ...]
    rates: Mapping[str, Rates]
    """By cell, over all of the night's like runs: a FAIL that was retried still counts."""
    spent: float | None
    halt: Halt | None
    started_at: float
    ended_at: float | None
    """None while the night goes on."""

    @property
    def exit_code(self) -> ExitCode:
        """The gravest: a signal, a guard, an INVALID, a FAIL."""
        codes = [entry.exit_code for entry in self.entries]
        return max([*codes, self.halt.exit_code if self.halt else ExitCode.PASS])


@contextlib.contextmanager
def prepare_night(
    request: NightRequest, names: Sequence[str], outputs: Sequence[Path], log: Log
) -> Iterator[Agenda | stop.Stop]:
    """Holds the state folder's lock. It gives the `Stop` that blocks the night, if there is one."""
    if not request.has_selection:
        raise UserError("--run needs a selection", "name cells with --cell NAME, or give --all")
    if not request.rehearsed:
        require_clean_main(request, outputs)
    state, journal = request.state, request.journal
    with state.locked():
        _recover(request, log)
        if (found := stop.read_stop(state.path)) and not request.acknowledge:
            yield found
            return
        agenda = make_agenda(request, names)
        require_sound(agenda)
        # Only now that nothing can refuse the night is anything archived.
        if found:
            log(f"acknowledged {found}; archived in {state.archive(state.path / stop.FILE)}")
        if request.fresh and journal.folder and (folder := state.archive(journal.folder)):
            log(f"archived the earlier results and spend in {folder}")
        yield agenda


def run_night(
    agenda: Agenda, interrupts: Interrupts, observer: Observer, publish: Callable[[Summary], None]
) -> Summary:
    """`publish` is given the summary now and then, and at the end."""
    request, started_at, progress_due = agenda.request, time.time(), 0.0

    def log(text: str) -> None:
        observer(Remark(text))

    def halt() -> Halt | None:
        if scheduler.unrecorded:
            raise scheduler.unrecorded
        if found := stop.read_stop(request.state.path):
            return Halt(stop.explain(found), ExitCode.STOPPED)
        last = scheduler.entries[-1].receipt if scheduler.entries else None
        if request.fail_fast and last and last.verdict is Verdict.FAIL:
            return Halt(f"{last.cell} failed, and --fail-fast was given", ExitCode.FAIL)
        return None

    def report(entry: Entry | None) -> None:
        nonlocal progress_due
        if entry and entry.fate is not Fate.OVER_BUDGET:
            failure = " could not start" if entry.fate is Fate.REFUSED else ""
            log(f"{entry.cell}{failure}: {entry.receipt.verdict if entry.receipt else entry.note}")
        # The summary grows with the night, so a long night of quick cells writes it less often.
        if (started := time.monotonic()) >= progress_due:
            publish(summarise(agenda, scheduler, None, started_at, finished=False))
            progress_due = started + (time.monotonic() - started) / _SHARE_FOR_PROGRESS

    for item in agenda.items:
        log(f"{item.name} {'will run' if item.standing.due else 'is skipped'}: {item.standing.why}")
    with Workers(interrupts) as workers:
        scheduler = Scheduler(
            request.journal, agenda.budget(), workers, interrupts, observer, agenda.attempts
        )
        try:
            report(None)
            queue = [_queued(request, *each) for each in agenda.queue]
            stopped = scheduler.run_queue(queue, halt, report)
            stopped = stopped or scheduler.signalled() or halt() or scheduler.halt_for_results()
        except (OSError, UserError) as error:
            stopped = Halt(f"the night's records cannot be kept: {error}", ExitCode.INVALID)
    _refresh_catalog(request, log)
    summary = summarise(agenda, scheduler, stopped, started_at, finished=True)
    try:
        publish(summary)
    except OSError as error:
        log(f"warning: the summary could not be written: {error}")
    return summary


def _queued(request: NightRequest, item: Item, trial: int) -> Queued:
    usd, seconds = item.estimate.usd, None if request.rehearsed else item.estimate.seconds.expected
    order = functools.partial(_order, request, item)
    return Queued(item.name, trial, order, usd.expected if usd else None, seconds)


@contextlib.contextmanager
def _order(request: NightRequest, item: Item) -> Iterator[Order]:
    """Hours may have passed since the preflight, which vouched only for what it saw."""
    with take_snapshot(load_cell(item.profile.cell.path), request.corpus) as snapshot:
        order, wanted = request.order(item.name, snapshot), item.wanted
        task = task_variant(order.request.task and snapshot.root / order.request.task)
        now = digests(snapshot.load_cell())
        if task != wanted.task_variant or not wanted.digests.judge_alike(now):
            raise UserError("it was edited after the preflight", "resume the night to run it")
        yield order


def _recover(request: NightRequest, log: Log) -> None:
    """Finish whatever a killed night or `eval` left half done."""
    journal = request.journal
    repairs = journal.recorder.repair() if journal.recorder else []
    if not request.rehearsed:
        repairs += record_pending(request.corpus)
        for leftover in request.corpus.root.glob(f".{CATALOG}.tmp-*"):
            leftover.unlink(missing_ok=True)
    for attempt in journal.recover():
        found = "recovered the result of" if attempt.receipt else "found no result of"
        repairs.append(f"{found} {attempt.run_id}, whose night was killed")
    for repair in repairs:
        log(one_line(repair))
    if repairs:
        _refresh_catalog(request, log)


def _refresh_catalog(request: NightRequest, log: Log) -> None:
    try:
        if not request.rehearsed:
            write_catalog(request.corpus)
    except (OSError, UserError) as error:
        log(one_line(f"warning: {CATALOG} could not be refreshed: {error}"))


def summarise(
    agenda: Agenda,
    scheduler: Scheduler,
    halt: Halt | None,
    started_at: float,
    *,
    finished: bool,
) -> Summary:
    reached = {(entry.cell, entry.trial): entry for entry in scheduler.entries}
    by_cell: dict[str, list[Attempt]] = {}
    for attempt in scheduler.attempts:
        by_cell.setdefault(attempt.cell, []).append(attempt)
    every, found = [], {}
    for item in agenda.items:
        for trial in range(1, agenda.request.trials + 1):
            kept = item.standing.kept.get(trial)
            fate, note = (Fate.SKIPPED, "") if kept else (Fate.NOT_REACHED, "not reached")
            every.append(reached.get((item.name, trial), Entry(item.name, trial, fate, kept, note)))
        results = (item.wanted.result_of(each) for each in by_cell.get(item.name, ()))
        found[item.name] = rates([row_of(result) for result in results if result])
    return Summary(
        request=agenda.request,
        entries=tuple(every),
        rates=found,
        spent=scheduler.budget.spent,
        halt=halt,
        started_at=started_at,
        ended_at=time.time() if finished else None,
    )
