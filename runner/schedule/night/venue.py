"""Where a night's runs are made: on this machine, or on a cluster."""

import importlib.util
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from runner.schedule.capacity import Capacity, Jobs
from runner.schedule.dispatch import Hold, Queued
from runner.schedule.executor import Executor, Workers
from runner.schedule.journal import Journal
from runner.schedule.night.agenda import Agenda
from runner.schedule.scheduler import Halt
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError

Log = Callable[[str], None]


class Venue:
    """This machine. A cluster has something to add at each of these points."""

    def collect(self, journal: Journal, log: Log, *, wait: bool) -> None:
        """Bring home whatever an earlier start of the night left elsewhere."""

    def require_fit(self, agenda: Agenda) -> None:
        """The last step of the preflight."""

    def executor(self, interrupts: Interrupts) -> AbstractContextManager[Executor]:
        return Workers(interrupts)

    def capacity(self, jobs: Jobs, log: Log) -> Capacity:
        return Capacity(jobs, log)

    def hold(self, runs: Sequence[Queued]) -> Hold | None:
        return None

    def halt(self) -> Halt | None:
        return None


def require_dask() -> None:
    if not importlib.util.find_spec("distributed"):
        raise UserError(
            "--cluster needs Dask, which is not installed",
            'in the checkout of cellrun, run `pip install ".[cluster]"`',
        )
