"""The runs of one `eval`, as a queue for the scheduler."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.load import judge_scripts
from runner.cell.model import Cell
from runner.cell.policy import read_policy
from runner.cell.scan import scan_cell
from runner.evidence.events import Observer, Remark
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Mode, Verdict
from runner.git.operator import source_state
from runner.provider.prices import Prices
from runner.run.launch.logins import Logins
from runner.run.plan import make_plan
from runner.run.request import Order, RunRequest, Workplace
from runner.schedule.budget import Budget
from runner.schedule.executor import Executor, ThisProcess, Workers
from runner.schedule.journal import (
    Entry,
    Fate,
    Journal,
    recover_abandoned,
    temporary_journal,
    unsettled_in,
)
from runner.schedule.scheduler import Halt, Queued, Scheduler
from runner.schedule.stop import hard_limit
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.world.snapshot import Snapshot, take_snapshot

_NOT_RECORDED = "this run will not enter the ledger: it is not of a committed cell of a corpus"


@dataclass(frozen=True)
class Trials:
    receipts: tuple[Receipt, ...]
    halt: Halt | None
    """Why there are fewer than were asked for."""

    @property
    def verdict(self) -> Verdict:
        """PASS only if every trial that was asked for passed."""
        words = {ExitCode.PASS: Verdict.PASS, ExitCode.FAIL: Verdict.FAIL}
        return words.get(self.exit_code, Verdict.INVALID)

    @property
    def exit_code(self) -> ExitCode:
        codes = [receipt.exit_code for receipt in self.receipts]
        return max([*codes, self.halt.exit_code if self.halt else ExitCode.PASS])


def run_trials(
    cell: Cell,
    corpus: Corpus,
    request: RunRequest,
    count: int,
    interrupts: Interrupts,
    observer: Observer,
    report: Callable[[Receipt], None],
) -> Trials:
    """The request's budget is for all of them together, and its task is the user's own path."""
    workplace = Workplace(corpus.root, corpus.runs.absolute())
    receipts: list[Receipt] = []

    def order_for(snapshot: Snapshot) -> Order:
        task = request.task and snapshot.include(request.task)
        return Order(replace(request, task=task), snapshot, workplace)

    @contextlib.contextmanager
    def next_order() -> Iterator[Order]:
        with take_snapshot(cell, corpus) as snapshot:
            if receipts and not digests(snapshot.load_cell()).judge_alike(receipts[0].digests):
                raise UserError("the cell was edited between two trials")
            yield order_for(snapshot)

    def halt() -> Halt | None:
        if scheduler.entries and not scheduler.entries[-1].receipt:
            return Halt(scheduler.entries[-1].note, ExitCode.INVALID)
        if receipts and (limit := hard_limit(receipts[-1].provider_errors)):
            return Halt(f"{limit.provider} reports a limit: {limit.message}", ExitCode.STOPPED)
        if receipts and not budget.fits((budget.spent or 0) / len(receipts)):
            return Halt("another trial is not expected to fit the budget", ExitCode.STOPPED)
        return None

    def on_entry(entry: Entry) -> None:
        if entry.fate is Fate.REFUSED and not receipts:
            raise UserError(entry.note)
        if entry.receipt:
            receipts.append(entry.receipt)
            if journal.recorder:
                _after_recording(corpus, entry.receipt, scheduler.unrecorded, observer)
            report(entry.receipt)

    with contextlib.ExitStack() as stack:
        journal = Journal(None, workplace.runs)
        launches = request.mode is Mode.LIVE and scan_cell(cell).launches
        if launches and _will_pay(order_for(Snapshot.in_place(cell, corpus))):
            if _is_committed(cell, corpus):
                journal = stack.enter_context(
                    temporary_journal(_pending(corpus), workplace.runs, Recorder(corpus))
                )
            else:
                observer(Remark(_NOT_RECORDED))
        budget = Budget(request.budget, Prices(read_policy(corpus.policy_file).prices))
        executor: Executor = (
            stack.enter_context(Workers(interrupts)) if count > 1 else ThisProcess(interrupts)
        )
        scheduler = Scheduler(journal, budget, executor, interrupts, observer)
        queue = [Queued(cell.name, trial, next_order) for trial in range(1, count + 1)]
        stopped = scheduler.run_queue(queue, halt, on_entry, announce=count > 1)
    return Trials(tuple(receipts), stopped or (halt() if len(receipts) < count else None))


def record_pending(corpus: Corpus) -> list[str]:
    """Record each paid `eval` that was killed before it could. Returns what was done."""
    recorded = recover_abandoned(_pending(corpus), corpus.runs, Recorder(corpus))
    return [f"recorded {run_id} in evidence/" for run_id in recorded]


def pending_runs(corpus: Corpus) -> set[str]:
    found = unsettled_in(_pending(corpus), corpus.runs)
    return {attempt.run_id for _, attempts in found for attempt in attempts}


def _will_pay(order: Order) -> bool:
    """A run whose CLI is missing pays nothing. Raises a `UserError` for one that must not start."""
    plan = make_plan(order)
    return bool(Logins(plan).by_harness or not plan.clis)


def _after_recording(
    corpus: Corpus, receipt: Receipt, problem: Exception | None, observer: Observer
) -> None:
    """The verdict is worth more than the bookkeeping, which the next start tries again."""
    from runner.evidence.ledger.catalog import catalog_path, write_catalog

    try:
        if problem:
            raise problem
        for note in (f"recorded {receipt.run_id} in evidence/", *record_pending(corpus)):
            observer(Remark(note))
        if catalog_path(corpus).exists():
            write_catalog(corpus)
    except (OSError, UserError) as error:
        observer(Remark(f"warning: the evidence is not up to date: {error}"))


def _is_committed(cell: Cell, corpus: Corpus) -> bool:
    if cell.name not in corpus.names():
        return False
    if (corpus.cells / cell.name).resolve() != cell.folder.resolve():
        return False
    used = [*(copy.source for copy in cell.copies), *(s.parent for s, _ in judge_scripts(cell))]
    shared = {folder for folder in used if not is_inside(folder, cell.folder)}
    return not any(source_state(folder)[1] for folder in (cell.folder, *shared))


def _pending(corpus: Corpus) -> Path:
    return corpus.runs / "pending"
