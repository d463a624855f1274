"""A night's patience with its providers' plans, and its deadline."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.evidence.folder import run_folders
from runner.evidence.receipt import PlanUse, Receipt, read_receipt
from runner.evidence.verdict import Mode, Verdict
from runner.schedule.capacity import time_for
from runner.schedule.dispatch import Hold, Queued
from runner.schedule.journal import Entry, Fate
from runner.schedule.night.request import NightRequest
from runner.schedule.stop import HARD_LIMITS, Stop, hard_limit
from runner.util.clock import local_time, seconds_of
from runner.util.errors import UserError

_RECENT_RUNS = 50
_MARGINS = (2.0, 60.0, 300.0)
"""Seconds to wait beyond a reset, for each time that one run has met a limit. Then it gives up."""


@dataclass(frozen=True)
class _Pause:
    stop: Stop
    until: float


class NightLimits:
    """`on_wait` is told when the night first holds a run back for a reset."""

    def __init__(
        self,
        request: NightRequest,
        excused: dict[Path, Stop],
        log: Callable[[str], None],
        on_wait: Callable[[str], None],
    ) -> None:
        """`excused` are the real stops that a rehearsal was told to go past."""
        self._request, self._guard, self._excused = request, request.guard, excused
        self._log, self._on_wait = log, on_wait
        self._pauses: dict[str, _Pause] = {}
        self._windows: dict[tuple[str, int], PlanUse] = {}
        self._limits_met: Counter[tuple[str, int]] = Counter()
        self._announced: set[tuple[str, float]] = set()
        self._has_given_up = False

    def stop(self) -> Stop | None:
        """What ends the night, if anything does. It archives each stop whose wait is over."""
        now, found = time.time(), self._guard.stops()
        found = {path: it for path, it in found.items() if self._excused.get(path) != it}
        for path, stop in found.items():
            if not self._will_wait_for(stop):
                return stop
            if self._pause(stop, _MARGINS[0]).until <= now:
                self._log(
                    f"the limit has reset: {stop}; archived in {self._request.state.archive(path)}"
                )
                # The file holds one stop, and another provider's may have been overwritten.
                for other in (it.stop for it in self._pauses.values() if it.until > now):
                    self._guard.write(other)
        return None

    def learn(self, receipts: Iterable[Receipt]) -> None:
        """Oldest first. Runs overlap, so within one window the highest report stands."""
        for use in (use for receipt in receipts for use in receipt.plan_use):
            known = self._windows.get(key := (use.provider, use.window_minutes))
            is_same_window = known and (_reset_of(known) or 0) > time.time()
            if not (known and is_same_window and known.used_percent > use.used_percent):
                self._windows[key] = use

    def must_repeat(self, entry: Entry) -> bool:
        """A run that a limit spoiled is owed again once the limit has reset."""
        receipt = entry.receipt
        if not (receipt and (limit := hard_limit(receipt.provider_errors))):
            return False
        stop = Stop.of(limit, receipt.run_id, rehearsed=self._request.rehearsed)
        if not self._will_wait_for(stop):
            return False
        met = self._limits_met[entry.label, entry.trial]
        self._limits_met[entry.label, entry.trial] += 1
        self._has_given_up |= met == len(_MARGINS)
        if not self._has_given_up:
            self._pause(stop, _MARGINS[met], at_least_from=time.time())
        is_spoiled = receipt.verdict is Verdict.INVALID and receipt.reason in HARD_LIMITS
        return is_spoiled and not self._has_given_up

    def hold(self, runs: Sequence[Queued]) -> Hold | None:
        request, now = self._request, time.time()
        providers = {name for run in runs for name in run.needs.providers}
        waits = [
            (pause.until, f"{name} has reached a limit")
            for name, pause in self._pauses.items()
            if name in providers and pause.until > now
        ]
        for use in (it for it in self._windows.values() if it.provider in providers):
            reset, most = _reset_of(use), request.max_plan_use
            if most is not None and use.used_percent >= most and (reset is None or reset > now):
                window = f"{use.provider}'s {use.window_minutes / 60:g}-hour window"
                why = f"{window} is {use.used_percent:g}% used, and --max-plan-use is {most:g}"
                if not (reset and request.wait_for_reset):
                    return Hold(why, Fate.OVER_PLAN)
                waits.append((reset, why))
        start, why = max(waits, default=(now, ""))
        end = start + max(time_for(((it.seconds or 0, it.needs) for it in runs), request.jobs))
        if request.until is not None and end > request.until:
            late = f"it is not expected to finish by {local_time(request.until)}"
            return Hold(
                f"{why} until {local_time(start)}, so {late}" if why else late, Fate.OUT_OF_TIME
            )
        if why and (why, start // 60) not in self._announced:
            self._announced.add((why, start // 60))
            self._on_wait(f"{why}, so its cells wait until {local_time(start)}")
        return Hold(why) if why else None

    def _will_wait_for(self, stop: Stop) -> bool:
        return not (self._has_given_up or blocking_stop(self._request, [stop]))

    def _pause(self, stop: Stop, margin: float, at_least_from: float = 0.0) -> _Pause:
        new = _Pause(stop, max(stop.reset_time or 0.0, at_least_from) + margin)
        known = self._pauses.setdefault(stop.provider or "", new)
        self._pauses[stop.provider or ""] = later = max(known, new, key=lambda it: it.until)
        return later


def blocking_stop(request: NightRequest, stops: Collection[Stop]) -> Stop | None:
    """The first that the night will not wait out."""
    patient = (it for it in stops if request.wait_for_reset and request.guard.is_own(it))
    waited_for = [stop for stop in patient if stop.reset_time is not None]
    return next((stop for stop in stops if stop not in waited_for), None)


def latest_receipts(request: NightRequest) -> list[Receipt]:
    """Those that tell how much of a plan was used before this start. Oldest first."""
    found = []
    for run in run_folders(request.journal.runs)[-_RECENT_RUNS:]:
        with contextlib.suppress(UserError):
            receipt = read_receipt(run.receipt)
            if (receipt.mode is not Mode.LIVE) == request.rehearsed:
                known = tuple(use for use in receipt.plan_use if use.resets_at)
                found.append(replace(receipt, plan_use=known))
    return found


def _reset_of(use: PlanUse) -> float | None:
    return seconds_of(use.resets_at) if use.resets_at else None
