"""Running a night: recover what the last one left, refuse what is unsound, then queue the rest."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.cell.policy import read_policy
from runner.cell.variant import label
from runner.cell.varying import vary
from runner.evidence.events import Observer, Remark
from runner.evidence.ledger.catalog import FILE as CATALOG
from runner.evidence.ledger.catalog import write_catalog
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Verdict
from runner.run.plan import cell_to_run, task_variant
from runner.run.request import Order
from runner.schedule import stop
from runner.schedule.arms import is_decided
from runner.schedule.evals import record_pending
from runner.schedule.executor import Workers
from runner.schedule.journal import Attempt, Entry, Fate
from runner.schedule.night.agenda import Agenda, Item, make_agenda
from runner.schedule.night.preflight import require_clean_main, require_sound
from runner.schedule.night.request import NightRequest
from runner.schedule.night.runs import known_runs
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
    night: str
    entries: tuple[Entry, ...]
    rows: Mapping[str, Mapping[str, Sequence[Row]]]
    """By variant and cell, all of the night's like runs: a FAIL that was retried still counts."""
    spent: float | None
    halt: Halt | None
    started_at: float
    ended_at: float | None
    """None while the night goes on."""
    earlier: Sequence[Row] = ()
    """The runs of other nights, once this one has ended."""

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
            return Halt(
                f"{label(last.cell, last.variant)} failed, and --fail-fast was given", ExitCode.FAIL
            )
        return None

    def report(entry: Entry | None) -> None:
        nonlocal progress_due
        if entry and entry.fate is not Fate.OVER_BUDGET:
            failure = " could not start" if entry.fate is Fate.REFUSED else ""
            log(f"{entry.label}{failure}: {entry.receipt.verdict if entry.receipt else entry.note}")
        # The summary grows with the night, so a long night of quick cells writes it less often.
        if (started := time.monotonic()) >= progress_due:
            publish(summarise(agenda, scheduler, None, started_at, finished=False))
            progress_due = started + (time.monotonic() - started) / _SHARE_FOR_PROGRESS

    def decided() -> bool:
        results = (it for item in agenda.items for it in _results(item, scheduler.attempts))
        return request.until_decided and is_decided(results, request.variants)

    for each in agenda.left_out:
        log(each.why)
    for item in agenda.items:
        log(
            f"{item.label} {'will run' if item.standing.due else 'is skipped'}: {item.standing.why}"
        )
    with Workers(interrupts) as workers:
        scheduler = Scheduler(
            request.journal, agenda.budget(), workers, interrupts, observer, agenda.attempts
        )
        try:
            report(None)
            queue = queued(agenda)
            stopped = scheduler.run_queue(queue, halt, report, decided=decided)
            stopped = stopped or scheduler.signalled() or halt() or scheduler.halt_for_results()
        except (OSError, UserError) as error:
            stopped = Halt(f"the night's records cannot be kept: {error}", ExitCode.INVALID)
    _refresh_catalog(request, log)
    summary = summarise(agenda, scheduler, stopped, started_at, finished=True)
    known = known_runs(request.corpus, request.state, rehearsed=request.rehearsed).rows
    summary = replace(summary, earlier=[it for it in known if it.night not in (None, agenda.night)])
    try:
        publish(summary)
    except OSError as error:
        log(f"warning: the summary could not be written: {error}")
    return summary


def queued(agenda: Agenda) -> list[Queued]:
    def one(item: Item, trial: int) -> Queued:
        usd = item.estimate.usd.expected if item.estimate.usd else None
        seconds = None if agenda.request.rehearsed else item.estimate.seconds.expected
        order = functools.partial(_order, agenda, item)
        return Queued(item.name, trial, order, usd, seconds, item.variant)

    return [one(*each) for each in agenda.queue]


@contextlib.contextmanager
def _order(agenda: Agenda, item: Item) -> Iterator[Order]:
    """Hours may have passed since the preflight, which vouched only for what it saw."""
    request, wanted = agenda.request, item.wanted
    cell = replace(load_cell(item.profile.cell.path), name=item.name)
    cell = vary(cell, read_policy(request.corpus.policy_file), item.variant)
    with take_snapshot(cell, request.corpus) as snapshot:
        order = request.order(cell, agenda.night, snapshot)
        task = task_variant(order.request.task and snapshot.root / order.request.task)
        copied, _ = cell_to_run(order)
        is_alike = (task, copied.variant_digest) == (wanted.task_variant, wanted.variant_digest)
        if not (is_alike and wanted.digests.judge_alike(digests(copied))):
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
    reached = {(entry.label, entry.trial): entry for entry in scheduler.entries}
    by_cell: dict[str, list[Attempt]] = {}
    for attempt in scheduler.attempts:
        by_cell.setdefault(attempt.cell, []).append(attempt)
    every = []
    rows: dict[str, dict[str, list[Row]]] = {name: {} for name in agenda.request.variants}
    for item in agenda.items:
        for trial in range(1, agenda.request.trials + 1):
            kept = item.standing.kept.get(trial)
            fate, note = (Fate.SKIPPED, "") if kept else (Fate.NOT_REACHED, "not reached")
            otherwise = Entry(item.name, trial, fate, kept, note, item.variant)
            every.append(reached.get((item.label, trial), otherwise))
        rows[item.variant][item.name] = [*map(row_of, _results(item, by_cell.get(item.name, ())))]
    return Summary(
        request=agenda.request,
        night=agenda.night,
        entries=tuple(every),
        rows=rows,
        spent=scheduler.budget.spent,
        halt=halt,
        started_at=started_at,
        ended_at=time.time() if finished else None,
    )


def _results(item: Item, attempts: Iterable[Attempt]) -> Iterator[Receipt]:
    own = (it for it in attempts if (it.cell, it.variant) == (item.name, item.variant))
    return filter(None, map(item.wanted.result_of, own))
