"""What can end a run from outside its flow: a signal, a provider, the budget, the machine."""

from __future__ import annotations

import shutil
import signal
from typing import NoReturn

import anyio

from runner.cell.scan import Role
from runner.evidence.verdict import EndedBy, Reason
from runner.run.rig import Rig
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


async def heed_interrupts(rig: Rig, interrupts: Interrupts) -> None:
    number = await interrupts.wait()
    # Once the last judge has spoken, only teardown is left, and the result stands.
    if not _is_judged(rig):
        rig.abort(_SIGNALS[number], f"stopped by {number.name}")


def _is_judged(rig: Rig) -> bool:
    results = rig.outcome.results
    ended = rig.outcome.ended_by is not EndedBy.ABORTED
    return ended and all(judge.id in results for judge in rig.cell.judges)


def _can_spend_more(rig: Rig) -> bool:
    """A result that is paid for is not thrown away for a cap that nothing more could pass."""
    if rig.outcome.ended_by is EndedBy.ABORTED and not rig.outcome.done:
        return True
    model_judges = rig.cell.asked_seats or rig.plan.scan.of(Role.JUDGE).launches
    return bool(model_judges) and not _is_judged(rig)


class Guards:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._asleep = time_asleep()
        self._calls = 0

    async def patrol(self) -> NoReturn:
        while True:
            await anyio.sleep(_EVERY)
            self.check()

    def check(self) -> None:
        """Call it before any decision too, so that a fault is never scored as the team's."""
        rig = self._rig
        rig.learn_secrets()
        rig.accounts.poll()
        self._check_providers()
        self._check_spend()
        if (slept := time_asleep() - self._asleep) > _LONGEST_NAP:
            rig.abort(Reason.SLEPT, f"the machine slept for {slept:.0f}s during the run")
        for folder in (rig.scratch.root, rig.folder.path):
            if folder.exists() and shutil.disk_usage(folder).free < LEAST_FREE_DISK:
                rig.abort(Reason.DISK_FULL, f"the disk that holds {folder.parent} is full")

    def _check_providers(self) -> None:
        rig = self._rig
        for error in rig.accounts.new_errors():
            rig.outcome.provider_errors.append(rig.redacted_failure(error))
            rig.log.emit(
                "provider-error",
                owner=error.owner,
                reason=error.reason,
                text=error.message,
                provider=error.provider,
                resets_at=error.resets_at,
            )
            judging = error.owner.startswith("judge:") or error.owner in rig.cell.asked_seats
            # Once the team is done, a refused last turn takes nothing from its result.
            if judging or not (rig.cell.seats and rig.outcome.done):
                resets = f" (resets at {error.resets_at})" if error.resets_at else ""
                detail = f"{error.provider} refused {error.owner}: {error.message}{resets}"
                rig.abort(error.reason, detail, error.owner)

    def _check_spend(self) -> None:
        rig = self._rig
        if (calls := rig.accounts.call_count()) == self._calls:
            return
        self._calls = calls
        usage, budget = rig.accounts.usage(), rig.plan.options.budget
        dollars = usage.api_equivalent_usd
        rig.log.emit(
            "spend", usd=dollars, seats={s.owner: s.api_equivalent_usd for s in usage.seats}
        )
        if budget is None or not _can_spend_more(rig):
            return
        if dollars is None:
            models = ", ".join(usage.unpriced_models)
            rig.abort(Reason.BUDGET, f"{models} is unpriced, so the budget cannot be kept")
        elif dollars >= budget:
            rig.abort(Reason.BUDGET, f"spent ${dollars:.2f} of a budget of ${budget:.2f}")
