"""The runs of one `eval`, as a queue for the scheduler."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.load import judge_scripts
from runner.cell.model import Cell
from runner.cell.persona import persona_files
from runner.cell.policy import Policy, read_policy
from runner.cell.profile import profile_of
from runner.cell.scan import scan_cell
from runner.cell.variant import label
from runner.cell.varying import require_no_slip, variant_paths, vary
from runner.evidence.events import Observer, Remark
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Mode, Verdict
from runner.git.operator import source_state
from runner.provider.prices import Prices, sum_usd
from runner.run.launch.logins import Logins
from runner.run.plan import cell_to_run, make_plan, require_clis
from runner.run.request import Order, RunRequest, Workplace
from runner.schedule.arms import DECIDED, exit_code, is_decided, rotated
from runner.schedule.budget import Budget, cost_of
from runner.schedule.capacity import Jobs, Needs
from runner.schedule.dispatch import Dispatcher, Queued, QueueRules
from runner.schedule.estimate import estimate
from runner.schedule.executor import Executor, ThisProcess, Workers
from runner.schedule.journal import (
    Entry,
    Fate,
    Journal,
    recover_abandoned,
    temporary_journal,
    unsettled_in,
)
from runner.schedule.scheduler import Halt, Scheduler
from runner.schedule.stop import hard_limit
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.world.snapshot import Snapshot, take_snapshot

_NOT_RECORDED = "this run will not enter the ledger: it is not of a committed cell of a corpus"


@dataclass(frozen=True)
class EvalRequest:
    arms: Sequence[Cell]
    """One cell, under each variant."""
    corpus: Corpus
    run: RunRequest
    """Its budget is for all the runs together, and its task is the user's own path."""
    trials: int = 1
    jobs: Jobs = field(default_factory=Jobs)
    min_pass_rate: float | None = None

    @property
    def variants(self) -> list[str]:
        return [cell.variant for cell in self.arms]

    def order(self, cell: Cell, snapshot: Snapshot) -> Order:
        task = self.run.task and snapshot.include(self.run.task)
        workplace = Workplace(self.corpus.root, self.corpus.runs.absolute())
        return Order(replace(self.run, variant=cell.variant, task=task), snapshot, workplace)


@dataclass(frozen=True)
class Trials:
    asked: EvalRequest
    receipts: tuple[Receipt, ...]
    halt: Halt | None
    """Why there are fewer than were asked for."""

    @property
    def verdict(self) -> Verdict:
        """PASS only if every trial that was asked for ran, and enough of them passed."""
        words = {ExitCode.PASS: Verdict.PASS, ExitCode.FAIL: Verdict.FAIL}
        return words.get(self.exit_code, Verdict.INVALID)

    @property
    def exit_code(self) -> ExitCode:
        codes, least = [it.exit_code for it in self.receipts], self.asked.min_pass_rate
        code = exit_code(codes, self.by_arm.values() if least is not None else (), least)
        return max(code, self.halt.exit_code if self.halt else code)

    @property
    def entries(self) -> list[Entry]:
        """With the trials that are still owed, unless an early decision made them needless."""
        cell, halt = self.asked.run.cell, self.halt
        ran = {(it.trial or 1, it.variant): it for it in self.receipts}
        why = halt.why if halt and halt.why != DECIDED else ""
        return [
            Entry(cell, trial, Fate.RAN, receipt, variant=variant)
            if (receipt := ran.get((trial, variant)))
            else Entry(cell, trial, Fate.NOT_REACHED, note=why, variant=variant)
            for trial in range(1, self.asked.trials + 1)
            for variant in self.asked.variants
            if why or (trial, variant) in ran
        ]

    @property
    def by_arm(self) -> dict[str, list[Row]]:
        rows = [row_of(receipt) for receipt in self.receipts]
        return {name: [row for row in rows if row.variant == name] for name in self.asked.variants}


def arms_of(cell: Cell, corpus: Corpus, variants: Sequence[str]) -> list[Cell]:
    """The cell under each variant. One arm's runs would be wasted if another were then refused."""
    policy = read_policy(corpus.policy_file)
    arms = [vary(cell, policy, name) for name in variants]
    for name in filter(policy.variants.__contains__, variants):
        require_no_slip(policy.variants[name], [cell], corpus)
    if len(arms) > 1:
        from runner.check.cells.variants import problems_of

        for problem in (it for arm in arms if arm.varied for it in problems_of(arm, corpus)):
            raise problem
    return arms


def run_trials(
    asked: EvalRequest,
    interrupts: Interrupts,
    observer: Observer,
    report: Callable[[Receipt], None],
) -> Trials:
    arms, corpus, request = asked.arms, asked.corpus, asked.run
    policy = read_policy(corpus.policy_file)
    with contextlib.ExitStack() as stack:
        journal = Journal(None, corpus.runs.absolute())
        in_place = [asked.order(cell, Snapshot.in_place(cell, corpus)) for cell in arms]
        for order in in_place if arms[1:] else ():
            require_clis(make_plan(order))
        may_pay = (cell.team_is_open or scan_cell(cell).launches for cell in arms)
        launches = request.mode is Mode.LIVE and any(may_pay)
        if launches and all(map(_will_pay, in_place)):
            if all(_is_committed(cell, corpus) for cell in arms):
                pending = temporary_journal(_pending(corpus), journal.runs, Recorder(corpus))
                journal = stack.enter_context(pending)
            else:
                observer(Remark(_NOT_RECORDED))
        is_lone = len(arms) * asked.trials == 1
        executor: Executor = (
            ThisProcess(interrupts) if is_lone else stack.enter_context(Workers(interrupts))
        )
        budget = Budget(request.budget, Prices(policy.prices))
        scheduler = Scheduler(journal, budget, executor, interrupts)
        rules = _EvalRules(asked, scheduler, report, records=journal.recorder is not None)
        jobs = Jobs() if is_lone else asked.jobs
        rules.dispatcher = Dispatcher(scheduler, jobs, rules, observer)
        stopped = rules.dispatcher.run(_queue(asked, policy, jobs), announce=not is_lone)
    is_whole = len(rules.receipts) == len(arms) * asked.trials
    return Trials(asked, tuple(rules.receipts), None if is_whole else stopped)


def _queue(asked: EvalRequest, policy: Policy, jobs: Jobs) -> list[Queued]:
    as_it_was = functools.cache(lambda: digests(asked.arms[0]))

    @contextlib.contextmanager
    def order(cell: Cell) -> Iterator[Order]:
        with take_snapshot(cell, asked.corpus) as snapshot:
            made = asked.order(cell, snapshot)
            if len(asked.arms) * asked.trials > 1:
                now, _ = cell_to_run(made)
                if not digests(now).judge_alike(as_it_was()):
                    raise UserError("the cell was edited between two trials")
                if now.variant_digest != cell.variant_digest:
                    raise UserError(f"the variant `{cell.variant}` was edited between two trials")
            yield made

    def queued(cell: Cell) -> Queued:
        run = Queued(cell.name, 1, functools.partial(order, cell), variant=cell.variant)
        if jobs.count == 1:
            return run
        # Until a run has ended, only the prior can say how many may start together.
        profile, cap = profile_of(cell, as_it_was()), asked.run.budget or math.inf
        prior = estimate(profile, (), Prices(policy.prices)).usd
        unknown = (asked.run.budget or 0.0) if profile.is_unknown else 0.0
        usd = min(prior.expected if prior else unknown, cap / len(asked.arms))
        return replace(run, usd=usd, needs=Needs.of(cell, profile.launches, policy, asked.run.mode))

    arms = [queued(cell) for cell in asked.arms]
    return [
        replace(run, trial=trial)
        for trial in range(1, asked.trials + 1)
        for run in rotated(arms, trial - 1)
    ]


class _EvalRules(QueueRules):
    dispatcher: Dispatcher

    def __init__(
        self,
        asked: EvalRequest,
        scheduler: Scheduler,
        report: Callable[[Receipt], None],
        *,
        records: bool,
    ) -> None:
        self.receipts: list[Receipt] = []
        self._asked, self._scheduler = asked, scheduler
        self._report, self._records = report, records
        self._halt: Halt | None = None

    def halt(self) -> Halt | None:
        return self._halt

    def expected_usd(self, run: Queued) -> float | None:
        """The mean of its arm's runs so far."""
        own = [it for it in list(self._scheduler.attempts) if it.variant == run.variant]
        total = sum_usd(cost_of(each, self._scheduler.budget.prices) for each in own)
        return run.usd if not own else total and total / len(own)

    def is_decided(self, trials: int) -> bool:
        asked = self._asked
        return asked.run.sequential_test and is_decided(self.receipts, asked.variants, trials)

    def on_entry(self, entry: Entry) -> None:
        if entry.fate is Fate.REFUSED and not self._scheduler.attempts:
            raise UserError(entry.note)
        self._halt = self._halt or _halt_for(entry)
        if not (receipt := entry.receipt):
            return
        self.receipts.append(receipt)
        if self._records:
            problem, say = self._scheduler.unrecorded, self.dispatcher.say
            _after_recording(self._asked.corpus, receipt, problem, say)
        if self._asked.jobs.count > 1:
            name = label(entry.cell, entry.variant, entry.trial)
            self.dispatcher.say(Remark(f"{name}: {receipt.verdict}"))
        self._report(receipt)


def _halt_for(entry: Entry) -> Halt | None:
    if entry.fate is Fate.OVER_BUDGET:
        return Halt("another trial is not expected to fit the budget", ExitCode.STOPPED)
    if not entry.receipt:
        return Halt(entry.note, ExitCode.INVALID)
    if limit := hard_limit(entry.receipt.provider_errors):
        return Halt(f"{limit.provider} reports a limit: {limit.message}", ExitCode.STOPPED)
    return None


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
