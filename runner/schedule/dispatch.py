"""Working through a queue: which run starts next, and when no more may.

Each run has a thread, which only waits for its worker. All decisions are made in the caller's.
"""

import collections
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from runner.cell.variant import BASE
from runner.evidence import events
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Reason
from runner.harness.session import PASSING_ERROR
from runner.provider.prices import sum_usd
from runner.run.request import Order
from runner.schedule.arms import DECIDED
from runner.schedule.budget import Share
from runner.schedule.capacity import Capacity, Jobs, Needs, Obstacle, Slot
from runner.schedule.executor import NotBegunError, WorkerLostError
from runner.schedule.journal import Entry, Fate
from runner.schedule.scheduler import Halt, Scheduler
from runner.schedule.streak import Streak
from runner.util.bell import Bell, readable
from runner.util.errors import UserError
from runner.util.text import dollars

_LOOK_EVERY = 1.0
"""For what rings no bell: the time of day, free memory and the file `STOPPED`."""
_TWO_INVALID = "two INVALID runs in a row: something is wrong with the rig"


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
    needs: Needs = field(default_factory=Needs)

    def entry(self, fate: Fate, receipt: Receipt | None = None, note: str = "") -> Entry:
        return Entry(self.cell, self.trial, fate, receipt, note, self.variant)


@dataclass(frozen=True)
class Hold:
    """Why some runs may not start: for now, or, with a `fate`, at all."""

    why: str
    fate: Fate | None = None


_UNTIL_MONEY_IS_FREED = Hold("the budget is reserved")


class QueueRules:
    """What a night or an `eval` adds to the rules that hold for every queue."""

    def capacity(self, jobs: Jobs, log: Callable[[str], None]) -> Capacity:
        return Capacity(jobs, log)

    def halt(self) -> Halt | None:
        return None

    def hold(self, runs: Sequence[Queued]) -> Hold | None:
        """`runs` are the arms of one cell and trial that have yet to start."""
        return None

    def expected_usd(self, run: Queued) -> float | None:
        return run.usd

    def is_decided(self, trials: int) -> bool:
        """Whether that many first trials, which are all over, make the rest needless."""
        return False

    def must_repeat(self, entry: Entry) -> bool:
        return False

    def on_entry(self, entry: Entry) -> None:
        pass


@dataclass(eq=False)
class _Round:
    """One trial of one cell. Its arms all run or none does, so that no limit favours one."""

    waiting: list[Queued]
    shares: list[Share] = field(default_factory=list)
    """One for each that is waiting, once the round is admitted."""
    spoiled: Entry | None = None
    """The run that this round repeats. It was paid for, so it stands if no other comes."""


@dataclass(eq=False)
class _Job:
    number: int
    run: Queued
    slot: Slot
    spoiled: Entry | None
    outcome: Entry | BaseException | None = None


def rounds(queue: Sequence[Queued]) -> list[list[Queued]]:
    return [[*arms] for _, arms in itertools.groupby(queue, lambda it: (it.cell, it.trial))]


class Dispatcher:
    def __init__(
        self, scheduler: Scheduler, jobs: Jobs, rules: QueueRules, observer: events.Observer
    ) -> None:
        self.entries: list[Entry] = []
        """In the order in which they ended."""
        self._scheduler, self._budget, self._rules = scheduler, scheduler.budget, rules
        self._observer, self._speaking = observer, threading.Lock()
        self._capacity = rules.capacity(jobs, lambda text: self.say(events.Remark(text)))
        self._rounds: list[_Round] = []
        self._running: list[_Job] = []
        self._ended: collections.deque[_Job] = collections.deque()
        self._halt: Halt | None = None
        self._streak = Streak(scheduler.attempts)
        self._begun = self._total = self._trials = self._trials_looked_at = 0

    def say(self, event: events.Event) -> None:
        with self._speaking:
            self._observer(event)

    def run(self, queue: Sequence[Queued], *, announce: bool = True) -> Halt | None:
        """After a halt or an exception, the runs under way still finish: they are paid for."""
        self._rounds = [_Round(arms) for arms in rounds(queue)]
        self._total, self._trials = len(queue), max((it.trial for it in queue), default=0)
        self._announces = announce
        used = {name for run in queue for name in run.needs.providers}
        for name in sorted(self._capacity.jobs.by_provider.keys() - used) if queue else ():
            self.say(events.Remark(f"warning: --provider-jobs names {name}, which no run uses"))
        failure: BaseException | None = None
        with Bell() as self._bell:
            while self._running or (self._rounds and not (self._halt or failure)):
                try:
                    if not (self._collect() or (not failure and self._start_one())):
                        self._wait()
                except (OSError, UserError) as error:
                    failure = failure or error
        if failure:
            raise failure
        for spoiled in filter(None, (each.spoiled for each in self._rounds)):
            self._report(spoiled)
        return self._scheduler.signalled() or self._halt or self._rules.halt()

    def _wait(self) -> None:
        interrupts = self._scheduler.interrupts
        if self._running or not self._halt:
            readable(self._bell, None if interrupts.received else interrupts, timeout=_LOOK_EVERY)
        self._bell.silence()

    def _start_one(self) -> bool:
        """Whether anything changed: a run may also be given up."""
        self._halt = self._halt or self._scheduler.signalled() or self._rules.halt()
        if self._halt or len(self._running) >= self._capacity.jobs.count:
            return False
        # A later round may pass one that waits, but not for the same provider or the same money.
        contended: set[str] = set()
        money_is_short = False
        for each in self._rounds:
            providers = {name for run in each.waiting for name in run.needs.providers}
            if not each.shares and (contended & providers or (money_is_short and providers)):
                continue
            if not each.shares and self._is_decided():
                self._halt = Halt(DECIDED, ExitCode.PASS)
                return True
            hold = self._rules.hold(each.waiting)
            obstacle = None if hold else self._capacity.obstacle(each.waiting[0].needs)
            if obstacle is Obstacle.EVERYONE:
                return False
            if obstacle:
                contended |= providers if obstacle is Obstacle.PROVIDER else set()
            elif hold := hold or self._afford(each):
                money_is_short |= hold is _UNTIL_MONEY_IS_FREED
                if hold.fate:
                    self._give_up(each, hold.fate, hold.why)
                    return True
            else:
                self._start(each)
                return True
        return False

    def _is_decided(self) -> bool:
        unfinished = [self._rounds[0].waiting[0], *(job.run for job in self._running)]
        if (over := min(run.trial for run in unfinished) - 1) <= self._trials_looked_at:
            return False
        self._trials_looked_at = over
        return self._rules.is_decided(over)

    def _afford(self, arms: _Round) -> Hold | None:
        """Reserves the round's money. A run under way may yet leave some, so that is waited for."""
        costs = [
            self._rules.expected_usd(run) for run in arms.waiting[: 1 if arms.shares else None]
        ]
        own = arms.shares[0] if arms.shares else None
        if self._budget.fits(usd := sum_usd(costs), own):
            arms.shares = arms.shares or [self._budget.reserve(cost or 0.0) for cost in costs]
            return None
        if self._running:
            return _UNTIL_MONEY_IS_FREED
        what = "it is" if len(costs) == 1 else f"its {len(costs)} arms are"
        left = dollars(self._budget.allowance(own))
        why = f"{what} expected to cost {dollars(usd)}, and the budget has {left} left"
        return Hold(why, Fate.OVER_BUDGET)

    def _give_up(self, arms: _Round, fate: Fate, why: str) -> None:
        self._rounds.remove(arms)
        for share in arms.shares:
            self._budget.close(share)
        for run in arms.waiting:
            self._begun += 1
            self._streak.leave_out(self._begun)
            stands = arms.spoiled and replace(arms.spoiled, note=f"it was not repeated: {why}")
            self._report(stands or run.entry(fate, note=why))

    def _start(self, arms: _Round) -> None:
        run, share = arms.waiting.pop(0), arms.shares.pop(0)
        if not arms.waiting:
            self._rounds.remove(arms)
        self._begun += 1
        job = _Job(self._begun, run, self._capacity.take(run.needs), arms.spoiled)
        self._running.append(job)
        if self._announces:
            self._announce(job)
        if self._capacity.jobs.count == 1:
            self._work(job, share)  # A lone run is this process's own, and needs its main thread.
        else:
            threading.Thread(target=self._work, args=(job, share), daemon=True).start()

    def _announce(self, job: _Job) -> None:
        run, jobs = job.run, self._capacity.width
        ahead = [*(it.run for it in self._running), *(it for r in self._rounds for it in r.waiting)]
        seconds = math.fsum(it.seconds or 0 for it in ahead) / min(jobs, len(ahead))
        self.say(
            events.NextInQueue(
                index=job.number,
                total=self._total,
                cell=run.cell,
                seconds_left=None if run.seconds is None else seconds,
                spent_usd=self._budget.spent,
                variant=run.variant,
                trial=run.trial if self._trials > 1 else None,
                jobs=jobs,
                job=job.number,
            )
        )

    def _work(self, job: _Job, share: Share) -> None:
        run, is_handed_on = job.run, False

        def on_event(event: events.Event) -> None:
            if _is_push_back(event):
                self._capacity.push_back(job.slot)
            self.say(replace(event, job=job.number))

        try:
            with run.order() as order:
                is_handed_on = True
                placed = replace(order, workplace=replace(order.workplace, worker=job.slot.worker))
                receipt = self._scheduler.run(placed, on_event, share, run.trial)
            job.outcome = run.entry(Fate.RAN, receipt)
        except NotBegunError:
            job.outcome = run.entry(Fate.NOT_REACHED)
        except UserError as error:
            job.outcome = run.entry(Fate.REFUSED, note=str(error))
        except WorkerLostError as error:
            job.outcome = replace(run.entry(Fate.LOST, note=str(error)), lost_usd=error.usd)
        except Exception as error:
            job.outcome = error
        if not is_handed_on:
            self._budget.close(share)
        self._ended.append(job)
        self._bell.ring()

    def _collect(self) -> bool:
        if not self._ended:
            return False
        job = self._ended.popleft()
        self._running.remove(job)
        self._capacity.free(job.slot)
        if self._announces:
            self.say(events.LeftQueue(self._budget.spent, job=job.number))
        if not isinstance(entry := job.outcome, Entry):
            raise entry or AssertionError
        if entry.fate is Fate.NOT_REACHED or self._rules.must_repeat(entry):
            self._total += 1
            self._streak.leave_out(job.number)
            spoiled = entry if entry.receipt else job.spoiled
            self._rounds.insert(0, _Round([job.run], spoiled=spoiled))
            self._rounds.sort(key=lambda each: each.waiting[0].trial)
            return True
        self._report(entry)
        self._halt = self._halt or self._halt_for(job.number, entry)
        return True

    def _report(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._rules.on_entry(entry)

    def _halt_for(self, number: int, entry: Entry) -> Halt | None:
        """A cell that is refused, passes its share or alone keeps breaking costs only itself."""
        is_too_dear = entry.receipt and entry.receipt.reason is Reason.BUDGET
        if is_too_dear and self._budget.is_used_up:
            return Halt(f"the budget stopped {entry.cell}", ExitCode.STOPPED)
        is_a_workers_fault = entry.fate is Fate.LOST and not self._capacity.jobs.on_this_machine
        if entry.fate is Fate.REFUSED or is_a_workers_fault or is_too_dear:
            self._streak.leave_out(number)
            return None
        if not (partner := self._streak.partner(number, entry)):
            return None
        own = [each for each in self._rounds if each.waiting[0].cell == entry.cell]
        if partner != entry.cell or len(own) == len(self._rounds):
            return self._rules.halt() or Halt(_TWO_INVALID, ExitCode.INVALID)
        for each in own:
            self._give_up(each, Fate.REFUSED, "its last two runs were INVALID")
        return None


def _is_push_back(event: events.Event) -> bool:
    if isinstance(event, events.ProviderFailed):
        return event.reason in (Reason.RATE_LIMIT, Reason.OUTAGE)
    is_retry = isinstance(event, events.Noticed) and event.about == PASSING_ERROR
    return is_retry or isinstance(event, events.Delayed)
