"""Waiting for the team, until `ending` says that it is over or the time is up."""

import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from runner.cell.owner import Owner
from runner.evidence.messages import Delivery
from runner.evidence.verdict import EndedBy, Mode
from runner.run.outcome import Outcome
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
        outcome: Outcome,
        kickoff_at: int | None,
    ) -> None:
        """`kickoff_at` is the kickoff's place among the deliveries of the bus."""
        self._quiet_time = plan.rehearsal.quiet_time if plan.rehearsal else None
        self._plan, self._catalog, self._seats, self._bus = plan, catalog, seats, bus
        self._outcome = outcome
        self._awaited: list[RunningSeat] = []
        """Those still in a turn that began before the answer, which may be a progress note."""
        self._conversation = Conversation.at_the_start(plan.cell)
        self._kickoff_at = kickoff_at if plan.cell.canonical else None
        self._heard = 0
        self._done_at: float | None = None
        self._message_at = self._files_changed_at = time.monotonic()
        self._files_seen_at = 0.0
        self._files: int | None = None

    async def wait(self, changed: Cue) -> EndedBy:
        while True:
            moment, answered = self._moment(), self._outcome.answered_at is not None
            if self._outcome.passed_limit:
                return EndedBy.LIMIT
            settle = max(settle_time(self._plan, seat, answered=answered) for seat in self._seats)
            if ended := ending(moment, settle=settle, quiet_time=self._quiet_time):
                return ended
            # While a seat works, only a change in it can end the run, and that gives a cue.
            working = any(seat.is_working for seat in self._seats) and not self._awaited
            await changed.wait(0.1 if moment.done_for is not None else 5 if working else 0.5)

    def _moment(self) -> Moment:
        seats = self._seats
        # A seat sends before it goes idle, so reading the bus second misses nothing.
        states = [seat.state() for seat in seats]
        resting = [seat for seat in self._awaited if not seat.is_mid_turn]
        if self._read_bus():
            states = [seat.state() for seat in seats]
        self._awaited = [seat for seat in self._awaited if seat not in resting]
        if self._conversation.done and not self._awaited and self._done_at is None:
            self._done_at, self._outcome.done = self._outcome.clock.now(), True
        now = time.monotonic()
        still_since = max(self._message_at, *(seat.changed_at for seat in seats))
        has_tasks = any(seat.spec.tasks for seat in seats)
        self._look_at_files(states, has_tasks=has_tasks)
        return Moment(
            seats=states,
            has_tasks=has_tasks,
            done_for=None if self._done_at is None else self._outcome.clock.now() - self._done_at,
            still_for=now - still_since,
            quiet_for=now - max(still_since, self._files_changed_at),
        )

    def _read_bus(self) -> bool:
        self._bus.scan()
        new = self._bus.deliveries[self._heard :]
        for at, delivery in enumerate(new, self._heard):
            # A question to the requester is not the team's answer.
            if delivery not in self._bus.answered and not self._is_stale(delivery, at):
                self._hear(delivery)
            self._message_at = time.monotonic()
        self._heard += len(new)
        return bool(new)

    def _is_stale(self, delivery: Delivery, at: int) -> bool:
        """What a canonical team's requester had before the kickoff is no answer to it."""
        if self._kickoff_at is None or delivery.to != self._plan.cell.requester:
            return False
        kickoff = self._bus.deliveries[self._kickoff_at]
        return delivery.message.ts < kickoff.message.ts or at < self._kickoff_at

    def _hear(self, delivery: Delivery) -> None:
        cell, before = self._plan.cell, self._conversation
        self._conversation = after = before.after(delivery, cell)
        if after.last_answer and after.last_answer != before.last_answer:
            self._outcome.answered_at = after.last_answer / 1000
            others = (seat for seat in self._seats if not delivery.message.is_from(seat.id))
            self._awaited = [it for it in others if it.is_mid_turn and not it.spec.eval_only]
        elif any(delivery.message.is_from(seat.id) for seat in self._awaited):
            self._conversation, self._awaited = replace(after, last_answer=None), []

    def _look_at_files(self, seats: list[SeatState], *, has_tasks: bool) -> None:
        scripts = has_tasks or any(not seat.is_model for seat in seats)
        matters = (scripts and self._quiet_time is not None) or not any(it.alive for it in seats)
        now = time.monotonic()
        if matters and now - self._files_seen_at >= _LOOK_AT_FILES_EVERY:
            files = fingerprint(self._catalog, _NOT_THE_TEAMS_WORK)
            if self._files not in (None, files):
                self._files_changed_at = now
            self._files, self._files_seen_at = files, now
