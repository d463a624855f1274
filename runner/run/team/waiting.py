"""Waiting for the team, until `ending` says that it is over or the time is up."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

from runner.cell.owner import Owner
from runner.evidence.verdict import EndedBy, Mode
from runner.run.plan import Plan
from runner.run.team.buslog import BusLog
from runner.run.team.ending import UNANSWERED_SETTLE, Conversation, Moment, SeatState, ending
from runner.run.team.seat import RunningSeat
from runner.util.aio.cue import Cue
from runner.world.store import fingerprint

_NOT_THE_TEAMS_WORK = ("pty", "logs")
_LOOK_AT_FILES_EVERY = 0.5


def settle_time(plan: Plan, seat: RunningSeat, *, answered: bool) -> float:
    """A scripted model does nothing unasked, so only a live one gets the long wait."""
    if not answered and plan.mode_of(Owner(seat.id)) is Mode.LIVE:
        return UNANSWERED_SETTLE
    return seat.session.settle_time if seat.session else 0.0


class TeamWatcher:
    def __init__(
        self,
        plan: Plan,
        catalog: Path,
        seats: Collection[RunningSeat],
        bus: BusLog,
        on_done: Callable[[], None],
    ) -> None:
        self._quiet_time = plan.rehearsal.quiet_time if plan.rehearsal else None
        self._plan, self._catalog, self._seats, self._bus = plan, catalog, seats, bus
        self._on_done = on_done
        self._conversation = Conversation()
        self._heard = 0
        self._done_at: float | None = None
        self._message_at = self._files_changed_at = time.monotonic()
        self._files_seen_at = 0.0
        self._files: int | None = None

    async def wait(self, changed: Cue) -> EndedBy:
        while True:
            moment, answered = self._moment(), self._conversation.answered
            settle = max(settle_time(self._plan, seat, answered=answered) for seat in self._seats)
            if ended := ending(moment, settle=settle, quiet_time=self._quiet_time):
                return ended
            # While a seat works, only a change in it can end the run, and that gives a cue.
            working = any(seat.is_working for seat in self._seats)
            await changed.wait(0.1 if moment.done_for is not None else 5 if working else 0.5)

    def _moment(self) -> Moment:
        seats = self._seats
        # A seat sends before it goes idle, so reading the bus second misses nothing.
        states = [seat.state() for seat in seats]
        if self._read_bus():
            states = [seat.state() for seat in seats]
        now = time.monotonic()
        still_since = max(self._message_at, *(seat.changed_at for seat in seats))
        has_tasks = any(seat.spec.tasks for seat in seats)
        self._look_at_files(states, has_tasks=has_tasks)
        return Moment(
            seats=states,
            has_tasks=has_tasks,
            done_for=None if self._done_at is None else now - self._done_at,
            still_for=now - still_since,
            quiet_for=now - max(still_since, self._files_changed_at),
        )

    def _read_bus(self) -> bool:
        self._bus.scan()
        new = self._bus.deliveries[self._heard :]
        self._heard += len(new)
        for delivery in new:
            # A question to the requester is not the team's answer.
            if delivery not in self._bus.answered:
                self._conversation = self._conversation.after(delivery, self._plan.cell)
            self._message_at = time.monotonic()
        if self._conversation.done and self._done_at is None:
            self._done_at = time.monotonic()
            self._on_done()
        return bool(new)

    def _look_at_files(self, seats: list[SeatState], *, has_tasks: bool) -> None:
        scripts = has_tasks or any(not seat.is_model for seat in seats)
        matters = (scripts and self._quiet_time is not None) or not any(it.alive for it in seats)
        now = time.monotonic()
        if matters and now - self._files_seen_at >= _LOOK_AT_FILES_EVERY:
            files = fingerprint(self._catalog, _NOT_THE_TEAMS_WORK)
            if self._files not in (None, files):
                self._files_changed_at = now
            self._files, self._files_seen_at = files, now
