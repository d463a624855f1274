"""The runs of one `eval`, as a queue for the scheduler."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.load import judge_scripts
from runner.cell.model import Cell
from runner.cell.persona import persona_files
from runner.cell.policy import read_policy
from runner.cell.scan import scan_cell
from runner.cell.varying import variant_paths, vary
from runner.evidence.events import Observer, Remark
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Mode, Verdict
from runner.git.operator import source_state
from runner.provider.prices import Prices
from runner.run.launch.logins import Logins
from runner.run.plan import cell_to_run, make_plan, require_clis
from runner.run.request import Order, RunRequest, Workplace
from runner.schedule.arms import is_decided, rotated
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
    variants: tuple[str, ...]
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


def arms_of(cell: Cell, corpus: Corpus, variants: Sequence[str]) -> list[Cell]:
    """The cell under each variant. One arm's runs would be wasted if another were then refused."""
    policy = read_policy(corpus.policy_file)
    arms = [vary(cell, policy, name) for name in variants]
    if len(arms) > 1:
        from runner.check.cells.variants import problems_of

        for problem in (it for arm in arms if arm.varied for it in problems_of(arm, corpus)):
            raise problem
    return arms


def run_trials(
    arms: Sequence[Cell],
    corpus: Corpus,
    request: RunRequest,
    count: int,
    interrupts: Interrupts,
    observer: Observer,
    report: Callable[[Receipt], None],
) -> Trials:
    """`arms` are one cell, under each variant.

    The request's budget is for all the runs together, and its task is the user's own path.
    """
    workplace = Workplace(corpus.root, corpus.runs.absolute())
    receipts: list[Receipt] = []

    def order_for(cell: Cell, snapshot: Snapshot) -> Order:
        task = request.task and snapshot.include(request.task)
        return Order(replace(request, variant=cell.variant, task=task), snapshot, workplace)

    @contextlib.contextmanager
    def next_order(cell: Cell) -> Iterator[Order]:
        with take_snapshot(cell, corpus) as snapshot:
            order = order_for(cell, snapshot)
            if receipts:
                now, _ = cell_to_run(order)
                if not digests(now).judge_alike(receipts[0].digests):
                    raise UserError("the cell was edited between two trials")
                if now.variant_digest != cell.variant_digest:
                    raise UserError(f"the variant `{cell.variant}` was edited between two trials")
            yield order

    def halt() -> Halt | None:
        if scheduler.entries and not scheduler.entries[-1].receipt:
            return Halt(scheduler.entries[-1].note, ExitCode.INVALID)
        if receipts and (limit := hard_limit(receipts[-1].provider_errors)):
            return Halt(f"{limit.provider} reports a limit: {limit.message}", ExitCode.STOPPED)
        trials, begun = divmod(len(receipts), len(arms))
        if trials and not begun and not budget.fits((budget.spent or 0) / trials):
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
        in_place = [order_for(cell, Snapshot.in_place(cell, corpus)) for cell in arms]
        for order in in_place if arms[1:] else ():
            require_clis(make_plan(order))
        launches = request.mode is Mode.LIVE and any(scan_cell(cell).launches for cell in arms)
        if launches and all(map(_will_pay, in_place)):
            if all(_is_committed(cell, corpus) for cell in arms):
                journal = stack.enter_context(
                    temporary_journal(_pending(corpus), workplace.runs, Recorder(corpus))
                )
            else:
                observer(Remark(_NOT_RECORDED))
        budget = Budget(request.budget, Prices(read_policy(corpus.policy_file).prices))
        queue = [
            Queued(cell.name, trial, functools.partial(next_order, cell), variant=cell.variant)
            for trial in range(1, count + 1)
            for cell in rotated(arms, trial - 1)
        ]
        executor: Executor = (
            stack.enter_context(Workers(interrupts)) if queue[1:] else ThisProcess(interrupts)
        )
        scheduler = Scheduler(journal, budget, executor, interrupts, observer)
        names = [cell.variant for cell in arms]
        decided = (
            functools.partial(is_decided, receipts, names) if request.sequential_test else None
        )
        stopped = scheduler.run_queue(
            queue, halt, on_entry, announce=len(queue) > 1, decided=decided
        )
    stopped = stopped or (halt() if len(receipts) < len(queue) else None)
    return Trials(tuple(names), tuple(receipts), stopped)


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
    used += (path.parent for seat in cell.seats for path in persona_files(seat))
    shared = {folder for folder in used if not is_inside(folder, cell.folder)}
    if cell.varied and cell.variant in read_policy(corpus.policy_file).variants:
        named = variant_paths(read_policy(corpus.policy_file).variants[cell.variant])
        shared |= {corpus.policy_file, *named}
    return not any(source_state(folder)[1] for folder in (cell.folder, *shared))


def _pending(corpus: Corpus) -> Path:
    return corpus.runs / "pending"
