"""A night whose venue is a Dask cluster. Dask is optional, so only such a night imports this."""

import contextlib
from collections.abc import Iterator, Sequence

from runner.evidence.verdict import ExitCode
from runner.schedule.capacity import Capacity, Jobs
from runner.schedule.cluster.demands import Demands
from runner.schedule.cluster.link import DaskLink
from runner.schedule.cluster.placement import Placement
from runner.schedule.cluster.recall import collect_strays
from runner.schedule.cluster.remote import RemoteWorkers
from runner.schedule.cluster.roster import Roster
from runner.schedule.dispatch import Hold, Queued
from runner.schedule.executor import Executor
from runner.schedule.journal import Fate, Journal
from runner.schedule.night.agenda import Agenda
from runner.schedule.night.venue import Log, Venue
from runner.schedule.scheduler import Halt
from runner.util.aio.interrupts import Interrupts


class Cluster(Venue):
    def __init__(self, link: DaskLink, log: Log) -> None:
        self._link, self._roster = link, Roster(link, {}, log)

    def collect(self, journal: Journal, log: Log, *, wait: bool) -> None:
        collect_strays(self._link, journal, log, wait=wait)

    def require_fit(self, agenda: Agenda) -> None:
        due = (item for item in agenda.items if item.standing.due)
        self._roster.demands = {it.label: Demands.of(agenda.order_in_place(it)) for it in due}
        if self._roster.demands:
            self._roster.require_workers()

    @contextlib.contextmanager
    def executor(self, interrupts: Interrupts) -> Iterator[Executor]:
        try:
            yield RemoteWorkers(self._roster, interrupts)
        finally:
            self._roster.log = lambda _: None  # A worker's checks may outlast a short night.

    def capacity(self, jobs: Jobs, log: Log) -> Capacity:
        self._roster.log = log
        return Placement(jobs, self._roster, log)

    def hold(self, runs: Sequence[Queued]) -> Hold | None:
        reasons = (self._roster.why_none_for(run.needs.label) for run in runs)
        return next((Hold(why, Fate.REFUSED) for why in reasons if why), None)

    def halt(self) -> Halt | None:
        why = self._roster.why_lost()
        return Halt(why, ExitCode.STOPPED) if why else None


@contextlib.contextmanager
def open_cluster(address: str, log: Log) -> Iterator[Cluster]:
    with DaskLink.open(address) as link:
        yield Cluster(link, log)


def threads_of(address: str) -> int:
    with DaskLink.open(address) as link:
        return sum(link.workers.values())
