"""What can end a run from outside its flow: a signal, a provider, the budget, the machine."""

import shutil
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import anyio

from runner.cell.scan import Role
from runner.evidence.events import Aborted, Delayed, ProviderFailed, Spent
from runner.evidence.verdict import EndedBy, Reason
from runner.harness.session import DEAD_MCP_SERVER
from runner.run.launch.accounts import Accounts
from runner.run.launch.logins import Logins
from runner.run.log import Faults, RunLog
from runner.run.outcome import Outcome
from runner.run.plan import Plan
from runner.util.aio.interrupts import Interrupts
from runner.util.clock import time_asleep

LEAST_FREE_DISK = 1 << 20
_EVERY = 1.0
_LONGEST_NAP = 10.0
_SIGNALS = {
    signal.SIGINT: Reason.INTERRUPTED,
    signal.SIGTERM: Reason.TERMINATED,
    signal.SIGHUP: Reason.HUNG_UP,
}


@dataclass
class Guards:
    _plan: Plan
    _outcome: Outcome
    _logins: Logins
    _accounts: Accounts
    _disks: Sequence[Path]
    _log: RunLog
    _faults: Faults

    def __post_init__(self) -> None:
        self._asleep = time_asleep()
        self._progress: object = []
        self._usage = self._accounts.usage()
        self._was_delayed = False

    async def patrol(self) -> NoReturn:
        while True:
            await self._accounts.meter.wait(_EVERY)
            self.check()

    async def follow_allowance(self) -> None:
        while allowance := self._plan.allowance:
            await anyio.wait_readable(allowance.fileno())
            allowance.silence()
            self._check_spend()

    async def heed(self, interrupts: Interrupts) -> None:
        number = await interrupts.wait()
        # After the last judge only teardown is left, so the result stands.
        if not self._is_judged():
            self._faults.abort(_SIGNALS[number], f"stopped by {number.name}")

    def check(self) -> None:
        """Call it before any decision too, so that a fault is never scored as the team's."""
        self._outcome.clock.now()
        self._logins.refresh()
        self._check_providers()
        for start, end in self._accounts.new_delays():
            self._outcome.clock.give_back(start, end)
            if not self._was_delayed:
                self._was_delayed = True
                self._log.emit(Delayed())
        self._check_incidents()
        self._check_spend()
        if (slept := time_asleep() - self._asleep) > _LONGEST_NAP:
            self._faults.abort(Reason.SLEPT, f"the machine slept for {slept:.0f}s during the run")
        for folder in self._disks:
            if folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_DISK:
                self._faults.abort(Reason.DISK_FULL, f"the disk that holds {folder.parent} is full")

    def _check_providers(self) -> None:
        cell, outcome = self._plan.cell, self._outcome
        for owner, error in self._accounts.poll():
            cause = (error.reason, error.message, error.provider, error.resets_at)
            self._log.emit(ProviderFailed(error.owner, *cause))
            resets = f" (resets at {error.resets_at})" if error.resets_at else ""
            detail = f"{error.provider} refused {owner}: {error.message}{resets}"
            answered_at = outcome.answered_at if cell.has_a_lone_seat else None
            if cell.is_judging(owner) or not (cell.seats and (outcome.done or answered_at)):
                self._faults.abort(error.reason, detail, error.owner)
            elif answered_at and self._accounts.finished_turn_at(owner) < answered_at:
                outcome.lost_turn = outcome.lost_turn or Aborted(error.reason, detail, error.owner)
            else:
                text = f"the team had finished when {detail}"
                self._log.notice("late-trouble", text, error.owner)

    def _check_incidents(self) -> None:
        for session, notice in self._accounts.new_incidents():
            self._log.notice(notice.kind, notice.text, notice.owner)
            # Once a seat has been restarted, a dead server may be the team's own doing.
            if notice.kind == DEAD_MCP_SERVER and session.lives == 1:
                self._faults.abort(Reason.BOOT, notice.text, notice.owner)

    def _check_spend(self) -> None:
        is_news = (progress := self._accounts.progress()) != self._progress
        if is_news:
            self._progress, self._usage = progress, self._accounts.usage()
        usage, budget = self._usage, self._plan.budget
        dollars = usage.api_equivalent_usd
        if is_news and usage.calls:
            self._log.emit(Spent(dollars, {it.owner: it.api_equivalent_usd for it in usage.seats}))
        if budget is None or not usage.calls or not self._can_spend_more():
            return
        if silent := next((it.owner for it in usage.seats if it.unmetered_calls), None):
            detail = f"no usage was reported for a reply to {silent}, so the budget cannot be kept"
            self._faults.abort(Reason.BUDGET, detail)
        elif dollars is None:
            models = ", ".join(usage.unpriced_models)
            self._faults.abort(Reason.BUDGET, f"{models} is unpriced, so the budget cannot be kept")
        elif dollars >= budget:
            share = f"had reached its share of the budget, ${budget:.2f}, and was stopped"
            whole = f"spent ${dollars:.2f} of a budget of ${budget:.2f}"
            self._faults.abort(Reason.BUDGET, f"it {share}" if self._plan.allowance else whole)

    def _is_judged(self) -> bool:
        ended = self._outcome.ended_by is not EndedBy.ABORTED
        return ended and all(judge.id in self._outcome.results for judge in self._plan.cell.judges)

    def _can_spend_more(self) -> bool:
        """A result that is paid for is not thrown away for a cap that nothing more could pass."""
        if self._outcome.ended_by is EndedBy.ABORTED and not self._outcome.done:
            return True
        model_judges = self._plan.cell.asked_seats or self._plan.scan.of(Role.JUDGE).launches
        return bool(model_judges) and not self._is_judged()
