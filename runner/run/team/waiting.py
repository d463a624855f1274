"""Waiting for the team, until `ending` says that it is over or the time is up."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import anyio

from runner.evidence.verdict import EndedBy, Mode
from runner.run.rig import Rig
from runner.run.team.ending import UNANSWERED_SETTLE, Conversation, Moment, SeatState, ending
from runner.world.store import fingerprint

if TYPE_CHECKING:
    from runner.run.team.seat import RunningSeat
    from runner.run.team.team import Team

_NOT_THE_TEAMS_WORK = ("pty", "logs")
_LOOK_AT_FILES_EVERY = 0.5


async def wait_for_team(rig: Rig, team: Team, deadline: float) -> EndedBy:
    rig.log.emit("wait", timeout=rig.cell.timeout)
    watcher = _Watcher(rig, team)
    with anyio.CancelScope(deadline=deadline):
        while True:
            moment = watcher.moment()
            if ended := ending(moment, settle=watcher.settle(), quiet_time=watcher.quiet_time):
                return ended
            # While a seat works, only a change in it can end the run, and that gives a cue.
            working = any(seat.is_working for seat in team.seats.values())
            await team.changed.wait(0.1 if moment.done_for is not None else 5 if working else 0.5)
    return EndedBy.TIMEOUT


def settle_time(rig: Rig, seat: RunningSeat, *, answered: bool) -> float:
    """A scripted model does nothing unasked, so only a live one gets the long wait."""
    if not answered and rig.plan.mode_of(seat.id) is Mode.LIVE:
        return UNANSWERED_SETTLE
    return seat.session.settle_time if seat.session else 0.0


class _Watcher:
    def __init__(self, rig: Rig, team: Team) -> None:
        self.quiet_time = rig.plan.rehearsal.quiet_time if rig.plan.rehearsal else None
        self._rig = rig
        self._team = team
        self._conversation = Conversation()
        self._heard = 0
        self._done_at: float | None = None
        self._message_at = self._files_changed_at = time.monotonic()
        self._files_seen_at = 0.0
        self._files: int | None = None

    def settle(self) -> float:
        answered = self._conversation.answered
        return max(
            settle_time(self._rig, seat, answered=answered) for seat in self._team.seats.values()
        )

    def moment(self) -> Moment:
        seats = self._team.seats.values()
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
        self._team.bus.scan()
        new = self._team.bus.deliveries[self._heard :]
        self._heard += len(new)
        for delivery in new:
            # A question to the requester is not the team's answer.
            if delivery not in self._team.bus.answered:
                self._conversation = self._conversation.after(delivery, self._rig.cell)
            self._message_at = time.monotonic()
        if self._conversation.done and self._done_at is None:
            self._done_at, self._rig.outcome.done = time.monotonic(), True
        return bool(new)

    def _look_at_files(self, seats: list[SeatState], *, has_tasks: bool) -> None:
        scripts = has_tasks or any(not seat.is_model for seat in seats)
        matters = (scripts and self.quiet_time is not None) or not any(seat.alive for seat in seats)
        now = time.monotonic()
        if matters and now - self._files_seen_at >= _LOOK_AT_FILES_EVERY:
            files = fingerprint(self._rig.catalog, _NOT_THE_TEAMS_WORK)
            if self._files not in (None, files):
                self._files_changed_at = now
            self._files, self._files_seen_at = files, now
