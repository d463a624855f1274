"""Running a night: recover what the last one left, refuse what is unsound, then queue the rest."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.cell.policy import read_policy
from runner.cell.variant import label
from runner.cell.varying import vary
from runner.evidence.events import Observer, Remark
from runner.evidence.verdict import ExitCode, Verdict
from runner.run.plan import cell_to_run, task_variant
from runner.run.request import Order
from runner.schedule import stop
from runner.schedule.arms import is_decided
from runner.schedule.capacity import Capacity, Jobs
from runner.schedule.dispatch import Dispatcher, Hold, Queued, QueueRules
from runner.schedule.journal import HELD_BACK, Entry, Fate
from runner.schedule.night.agenda import Agenda, Item, make_agenda
from runner.schedule.night.limits import NightLimits, blocking_stop, latest_receipts
from runner.schedule.night.preflight import (
    require_clean_checkout,
    require_sound,
    require_writable_evidence,
)
from runner.schedule.night.recovery import (
    keep_strays,
    recover,
    refresh_catalog,
    require_strays_given_up,
)
from runner.schedule.night.request import NightRequest
from runner.schedule.night.runs import known_runs
from runner.schedule.night.summary import Summariser, Summary
from runner.schedule.night.venue import Log, Venue, require_dask
from runner.schedule.scheduler import Halt, Scheduler
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.world.snapshot import take_snapshot

_SHARE_FOR_PROGRESS = 0.02


@dataclass(frozen=True)
class PreparedNight:
    agenda: Agenda
    excused: dict[Path, stop.Stop]
    """Real stops that a rehearsal goes past, and leaves as they are."""
    venue: Venue


@dataclass(frozen=True)
class Audience:
    observer: Observer
    publish: Callable[[Summary], None]
    """It is given the summary now and then, and at the end."""
    on_wait: Callable[[Summary], None]


@contextlib.contextmanager
def prepare_night(
    request: NightRequest, names: Sequence[str], outputs: Sequence[Path], log: Log
) -> Iterator[PreparedNight | stop.Stop]:
    """Holds the state folder's lock. It gives the `Stop` that blocks the night, if there is one."""
    if not request.has_selection:
        raise UserError("--run needs a selection", "name cells with --cell NAME, or give --all")
    if not request.rehearsed:
        require_clean_checkout(request, outputs)
        require_writable_evidence(request)
    state, journal, guard = request.state, request.journal, request.guard
    with state.locked(), _venue(request, log) as venue:
        recover(request, venue, log)
        stops = guard.stops()
        if (found := blocking_stop(request, stops.values())) and not request.acknowledge:
            yield found
            return
        agenda = make_agenda(request, names, builds=True)
        require_sound(agenda, log)
        venue.require_fit(agenda)
        require_strays_given_up(request, agenda.attempts, log)
        # Only now that nothing can refuse the night is anything archived.
        guard.make_way()
        stops = stops if request.acknowledge else {}
        for path, each in stops.items():
            if guard.is_own(each):
                log(f"acknowledged {each}; archived in {state.archive(path)}")
            else:
                log(f"a rehearsal leaves {path.name} as it is, for live nights: {each}")
        if request.fresh:
            keep_strays(request)
        if request.fresh and journal.folder and (folder := state.archive(journal.folder)):
            log(f"archived the earlier results and spend in {folder}")
        excused = {path: it for path, it in stops.items() if not guard.is_own(it)}
        yield PreparedNight(agenda, excused, venue)


def _venue(request: NightRequest, log: Log) -> contextlib.AbstractContextManager[Venue]:
    if not request.cluster:
        return contextlib.nullcontext(Venue())
    require_dask()
    from runner.schedule.night.on_a_cluster import open_cluster

    return open_cluster(request.cluster, log)


def run_night(night: PreparedNight, interrupts: Interrupts, audience: Audience) -> Summary:
    agenda, request = night.agenda, night.agenda.request
    with night.venue.executor(interrupts) as workers:
        scheduler = Scheduler(
            request.journal, agenda.budget(), workers, interrupts, agenda.attempts
        )
        rules = _NightRules(night, scheduler, audience)
        for each in agenda.left_out:
            rules.log(each.why)
        for item in agenda.items:
            verb = "will run" if item.standing.due else "is skipped"
            rules.log(f"{item.label} {verb}: {item.standing.why}")
        try:
            audience.publish(rules.summary())
            stopped = rules.dispatcher.run(queued(agenda))
        except (OSError, UserError) as error:
            stopped = Halt(f"the night's records cannot be kept: {error}", ExitCode.INVALID)
    refresh_catalog(request, rules.log)
    known = known_runs(request.corpus, request.state, rehearsed=request.rehearsed).rows
    earlier = [row for row in known if row.night not in (None, agenda.night)]
    summary = replace(rules.summary(), ended_at=time.time(), halt=stopped, earlier=earlier)
    try:
        audience.publish(summary)
    except OSError as error:
        rules.log(f"warning: the summary could not be written: {error}")
    return summary


class _NightRules(QueueRules):
    def __init__(self, night: PreparedNight, scheduler: Scheduler, audience: Audience) -> None:
        self._request = request = night.agenda.request
        self._scheduler, self._audience, self._venue = scheduler, audience, night.venue
        self._summariser = Summariser(night.agenda, scheduler)
        self._limits = NightLimits(request, night.excused, self.log, self._on_wait)
        self._failed: str | None = None
        self._progress_due, self._due = 0.0, len(night.agenda.queue)
        self.dispatcher = Dispatcher(scheduler, request.jobs, self, audience.observer)
        if request.max_plan_use is not None:
            self._limits.learn(latest_receipts(request))

    def log(self, text: str) -> None:
        self.dispatcher.say(Remark(text))

    def summary(self) -> Summary:
        return self._summariser.summary(self.dispatcher.entries)

    def capacity(self, jobs: Jobs, log: Log) -> Capacity:
        return self._venue.capacity(jobs, log)

    def halt(self) -> Halt | None:
        if self._scheduler.unrecorded:
            raise self._scheduler.unrecorded
        if found := self._limits.stop():
            return Halt(stop.explain(found), ExitCode.STOPPED)
        if self._request.fail_fast and self._failed:
            return Halt(f"{self._failed} failed, and --fail-fast was given", ExitCode.FAIL)
        return self._venue.halt() if self._has_work_left else None

    def hold(self, runs: Sequence[Queued]) -> Hold | None:
        return self._limits.hold(runs) or self._venue.hold(runs)

    def is_decided(self, trials: int) -> bool:
        results = (it for _, receipts in self._summariser.results() for it in receipts)
        return self._request.until_decided and is_decided(results, self._request.variants, trials)

    def must_repeat(self, entry: Entry) -> bool:
        self._limits.learn(filter(None, [entry.receipt]))
        if is_owed := self._limits.must_repeat(entry):
            self.log(f"{self._name(entry)} met a provider's limit, and will run again")
        return is_owed

    def on_entry(self, entry: Entry) -> None:
        if entry.receipt and entry.receipt.verdict is Verdict.FAIL:
            self._failed = self._failed or entry.label
        if entry.fate not in HELD_BACK:
            failure = " could not start" if entry.fate is Fate.REFUSED else ""
            result = entry.receipt.verdict if entry.receipt else entry.note
            self.log(f"{self._name(entry)}{failure}: {result}")
        # The summary grows with the night, so a long night of quick cells writes it less often.
        if (started := time.monotonic()) >= self._progress_due:
            self._audience.publish(self.summary())
            self._progress_due = started + (time.monotonic() - started) / _SHARE_FOR_PROGRESS

    @property
    def _has_work_left(self) -> bool:
        return sum(it.fate is not Fate.LOST for it in self.dispatcher.entries) < self._due

    def _on_wait(self, why: str) -> None:
        self.log(why)
        self._audience.publish(summary := replace(self.summary(), waiting=why))
        self._audience.on_wait(summary)

    def _name(self, entry: Entry) -> str:
        return label(entry.cell, entry.variant, entry.trial if self._request.trials > 1 else None)


def queued(agenda: Agenda) -> list[Queued]:
    def one(item: Item, trial: int) -> Queued:
        usd = item.estimate.usd.expected if item.estimate.usd else None
        seconds = None if agenda.request.rehearsed else item.estimate.seconds.expected
        order = functools.partial(_order, agenda, item)
        return Queued(item.name, trial, order, usd, seconds, item.variant, item.needs)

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
