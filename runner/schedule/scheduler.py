"""The one way to make a run: `eval`, a night and `probe` all come through here.

A run is claimed in the journal before anything is spent, is held to its share of the budget, and
is settled afterwards, which is the only time that the ledger is written.
"""

import signal
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from runner.cell.owner import Owner
from runner.evidence.events import Event, Observer, Spent
from runner.evidence.folder import new_run_id
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode
from runner.provider.prices import sum_usd
from runner.run.request import Order
from runner.schedule.budget import Budget, Share, cost_of
from runner.schedule.executor import Executor, Instructions, WorkerLostError
from runner.schedule.journal import Attempt, Journal
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError


@dataclass(frozen=True)
class Halt:
    """Why a queue must not go on."""

    why: str
    exit_code: ExitCode


class Scheduler:
    """Several threads may call `run` at once. Only one at a time writes the journal and ledger."""

    def __init__(
        self,
        journal: Journal,
        budget: Budget,
        executor: Executor,
        interrupts: Interrupts,
        attempts: Sequence[Attempt] = (),
    ) -> None:
        self.budget, self.interrupts = budget, interrupts
        self.attempts = list(attempts)
        """Those that are over."""
        self.spent: float | None = 0.0
        """By this scheduler's own runs."""
        self.unrecorded: Exception | None = None
        """Why a run's evidence could not be recorded. The next start tries again."""
        self._worker_signal: signal.Signals | None = None
        self._journal, self._executor = journal, executor
        self._number = max((each.number for each in attempts), default=0)
        self._lock = threading.Lock()

    def run(
        self,
        order: Order,
        observer: Observer,
        share: Share | None,
        trial: int = 1,
        counts: Callable[[Owner], bool] | None = None,
    ) -> Receipt:
        """Raises a `UserError` if it is refused, and a `WorkerLostError` if it leaves no receipt.

        A run without a `share` is free. This closes the share. `counts` is that of `cost_of`.
        """
        usd: float | None = 0.0
        try:
            attempt, lost = self._attempt(order, observer, share, trial)
            usd = cost_of(attempt, self.budget.prices, counts) if share else 0.0
        finally:
            if share:
                self.budget.close(share, usd)
        with self._lock:
            self.attempts.append(attempt)
            self.spent = sum_usd([self.spent, usd])
            try:
                self._journal.settle(attempt)
            except (OSError, UserError) as error:
                self.unrecorded = error
        if not attempt.receipt:
            result = "no result has come from it" if attempt.worker else "left no receipt"
            raise WorkerLostError(f"the worker of {attempt.run_id} {lost}, and {result}", usd)
        if (code := attempt.receipt.exit_code) > 128:  # `cellrun ps` shows the worker's pid.
            if lost:
                raise WorkerLostError(f"the worker of {attempt.run_id} {lost}", usd)
            self._worker_signal = signal.Signals(code - 128)
        return attempt.receipt

    def signalled(self) -> Halt | None:
        number = self.interrupts.received or self._worker_signal
        return Halt(f"stopped by {number.name}", ExitCode(128 + number)) if number else None

    def _attempt(
        self, order: Order, observer: Observer, share: Share | None, trial: int
    ) -> tuple[Attempt, str]:
        """With what became of its worker, if that was lost."""
        request, journal, budget = order.request, self._journal, self.budget

        def on_event(event: Event) -> None:
            if share and isinstance(event, Spent) and event.usd is not None:
                budget.note(share, event.usd)
            observer(event)

        with self._lock:
            self._number += 1
            attempt = Attempt(
                number=self._number,
                run_id=new_run_id(request.cell),
                cell=request.cell,
                trial=trial,
                variant=request.variant,
                night=request.night,
                worker=order.workplace.worker,
            )
            journal.write(attempt)
        with Instructions() as instructions:
            usd = budget.follow(share, lambda it: instructions.give(budget=it)) if share else None
            request = replace(request, run_id=attempt.run_id, trial=trial, budget=usd)
            try:
                receipt = self._executor.run(
                    replace(order, request=request), on_event, instructions
                )
            except UserError:
                journal.forget(attempt)
                raise
            except WorkerLostError as error:
                found = replace(journal, runs=order.workplace.runs).found(attempt)
                return found, str(error) or "died"
        return replace(attempt, receipt=receipt), ""
