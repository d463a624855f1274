"""The one way to make several runs: `eval --trials`, a night and `probe` all come through here.

A run is claimed in the journal before anything is spent, is given what is left of the budget, and
is settled afterwards, which is the only time that the ledger is written.
"""

import itertools
import signal
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from runner.cell.owner import Owner
from runner.cell.variant import BASE
from runner.evidence.events import NextInQueue, Observer
from runner.evidence.folder import new_run_id
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Reason, Verdict
from runner.provider.prices import sum_usd
from runner.run.request import Order
from runner.schedule.arms import DECIDED
from runner.schedule.budget import Budget
from runner.schedule.executor import Executor, WorkerLostError
from runner.schedule.journal import Attempt, Entry, Fate, Journal
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import dollars


@dataclass(frozen=True)
class Queued:
    cell: str
    trial: int
    order: Callable[[], AbstractContextManager[Order]]
    """Takes the run's snapshot, when its turn comes."""
    usd: float | None = 0.0
    seconds: float | None = None
    """Both are estimates."""
    variant: str = BASE

    def entry(self, fate: Fate, receipt: Receipt | None = None, note: str = "") -> Entry:
        return Entry(self.cell, self.trial, fate, receipt, note, self.variant)


@dataclass(frozen=True)
class Halt:
    """Why a queue must not go on."""

    why: str
    exit_code: ExitCode


class Scheduler:
    def __init__(
        self,
        journal: Journal,
        budget: Budget,
        executor: Executor,
        interrupts: Interrupts,
        observer: Observer,
        attempts: Sequence[Attempt] = (),
    ) -> None:
        self.budget = budget
        self.attempts = list(attempts)
        self.entries: list[Entry] = []
        self.unrecorded: Exception | None = None
        """Why the last run's evidence could not be recorded. The next start tries again."""
        self._worker_signal: signal.Signals | None = None
        self._journal, self._executor = journal, executor
        self._interrupts, self._observer = interrupts, observer

    def run_queue(
        self,
        queue: Sequence[Queued],
        halt: Callable[[], Halt | None],
        report: Callable[[Entry], None],
        *,
        announce: bool = True,
        decided: Callable[[], bool] | None = None,
    ) -> Halt | None:
        """Before each run, a signal, the caller's `halt` or the last results may end the queue.

        `decided` is asked before each trial, and the runs of one trial must stand together.
        """
        index, trial = 0, None
        for arms in rounds(queue):
            if decided and arms[0].trial != trial and decided():
                return Halt(DECIDED, ExitCode.PASS)
            trial, too_dear = arms[0].trial, self._too_dear(arms)
            for each in arms:
                if stop := self.signalled() or halt() or self.halt_for_results():
                    return stop
                if why := too_dear or self._too_dear([each]):
                    self.entries.append(each.entry(Fate.OVER_BUDGET, note=why))
                else:
                    if announce:
                        self._announce(queue, index)
                    self.entries.append(self._entry(each))
                index += 1
                report(self.entries[-1])
        return None

    def run(
        self,
        order: Order,
        trial: int = 1,
        *,
        paid: bool = True,
        counts: Callable[[Owner], bool] | None = None,
    ) -> Receipt:
        """Raises a `UserError` if it is refused, and a `WorkerLostError` if it leaves no receipt.

        Only a `paid` run is held to the budget. `counts` is that of `Budget.charge`.
        """
        request, journal, cell = order.request, self._journal, order.request.cell
        number = self.attempts[-1].number + 1 if self.attempts else 1
        attempt = Attempt(
            number=number,
            run_id=new_run_id(cell),
            cell=cell,
            trial=trial,
            variant=request.variant,
            night=request.night,
        )
        budget = self.budget.left if paid else None
        request = replace(request, run_id=attempt.run_id, trial=trial, budget=budget)
        journal.write(attempt)
        try:
            attempt = replace(
                attempt, receipt=self._executor.run(replace(order, request=request), self._observer)
            )
        except UserError:
            journal.forget(attempt)
            raise
        except WorkerLostError:
            attempt = replace(journal, runs=order.workplace.runs).found(attempt)
        self.attempts.append(attempt)
        if paid:
            self.budget.charge(attempt, counts)
        try:
            self.unrecorded = None
            journal.settle(attempt)
        except (OSError, UserError) as error:
            self.unrecorded = error
        if not attempt.receipt:
            raise WorkerLostError(f"the worker of {attempt.run_id} died, and left no receipt")
        if (code := attempt.receipt.exit_code) > 128:  # `cellrun ps` shows the worker's pid.
            self._worker_signal = signal.Signals(code - 128)
        return attempt.receipt

    def signalled(self) -> Halt | None:
        number = self._interrupts.received or self._worker_signal
        return Halt(f"stopped by {number.name}", ExitCode(128 + number)) if number else None

    def halt_for_results(self) -> Halt | None:
        tried = [entry for entry in self.entries if entry.fate is not Fate.OVER_BUDGET][-2:]
        if tried and (last := tried[-1].receipt) and last.reason is Reason.BUDGET:
            return Halt(f"the budget stopped {last.cell}", ExitCode.STOPPED)
        if len(tried) > 1 and all(
            not e.receipt or e.receipt.verdict is Verdict.INVALID for e in tried
        ):
            why = "two INVALID runs in a row: something is wrong with the rig"
            return Halt(why, ExitCode.INVALID)
        return None

    def _too_dear(self, arms: Sequence[Queued]) -> str | None:
        """A cell's arms run together or not at all, or the budget would favour the cheap one."""
        if self.budget.fits(usd := sum_usd(each.usd for each in arms)):
            return None
        what = "it is" if len(arms) == 1 else f"its {len(arms)} arms are"
        left = dollars(self.budget.left)
        return f"{what} expected to cost {dollars(usd)}, and the budget has {left} left"

    def _announce(self, queue: Sequence[Queued], index: int) -> None:
        each, spent = queue[index], self.budget.spent
        ahead = None if each.seconds is None else sum(it.seconds or 0 for it in queue[index:])
        self._observer(NextInQueue(index + 1, len(queue), each.cell, ahead, spent, each.variant))

    def _entry(self, each: Queued) -> Entry:
        try:
            with each.order() as order:
                return each.entry(Fate.RAN, self.run(order, each.trial))
        except (UserError, WorkerLostError) as error:
            fate = Fate.REFUSED if isinstance(error, UserError) else Fate.LOST
            return each.entry(fate, note=str(error))


def rounds(queue: Sequence[Queued]) -> list[list[Queued]]:
    """The runs of one cell and one trial, in each arm."""
    return [[*arms] for _, arms in itertools.groupby(queue, lambda it: (it.cell, it.trial))]
