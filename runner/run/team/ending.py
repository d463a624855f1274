"""When a team's run is over. These are pure decisions; `waiting` gathers their inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.cell.model import Cell
from runner.evidence.messages import Delivery
from runner.evidence.verdict import EndedBy

LAST_TURN = 30.0
"""How long a turn that is under way when the team is done may go on."""
UNANSWERED_SETTLE = 60.0
"""How long a live team must be idle, if the requester has no answer yet."""

_SCRIPT_WIND_DOWN = 1.0
_ALL_EXITED_SETTLE = 2.0


@dataclass(frozen=True)
class Conversation:
    """st2's rule: the recipient answers the requester, once another seat has reported."""

    first_report: int | None = None
    last_answer: int | None = None

    @classmethod
    def at_the_start(cls, cell: Cell) -> Conversation:
        """A lone canonical agent needs no report before it answers."""
        return cls(first_report=0) if cell.canonical and len(cell.seats) == 1 else cls()

    @property
    def done(self) -> bool:
        first, last = self.first_report, self.last_answer
        return first is not None and last is not None and last >= first

    def after(self, delivery: Delivery, cell: Cell) -> Conversation:
        if cell.kickoff is None:
            return self
        lead, message = cell.kickoff.recipient, delivery.message
        if delivery.to == cell.kickoff.sender and message.is_from(lead):
            return replace(self, last_answer=max(message.ts, self.last_answer or 0))
        workers = (seat.id for seat in cell.seats if not seat.eval_only and seat.id != lead)
        if delivery.to == lead and any(message.is_from(worker) for worker in workers):
            return replace(self, first_report=min(message.ts, self.first_report or message.ts))
        return self


@dataclass(frozen=True)
class SeatState:
    is_model: bool
    alive: bool
    in_a_turn: bool
    expecting: bool
    """A DING or a respawn is on its way to it."""


@dataclass(frozen=True)
class Moment:
    seats: Sequence[SeatState]
    has_tasks: bool
    done_for: float | None
    still_for: float
    """Seconds since the last turn, message, start or exit."""
    quiet_for: float
    """The same, counting changes to files too."""


def ending(now: Moment, *, settle: float, quiet_time: float | None) -> EndedBy | None:
    """`quiet_time` is None outside a rehearsal."""
    scripts = any(not seat.is_model for seat in now.seats) or now.has_tasks
    if now.done_for is not None:
        script_running = any(seat.alive and not seat.is_model for seat in now.seats)
        finishing = any(seat.in_a_turn for seat in now.seats) and now.done_for < LAST_TURN
        winding_down = script_running and now.done_for < _SCRIPT_WIND_DOWN
        return None if finishing or winding_down else EndedBy.DONE
    if any(seat.in_a_turn or seat.expecting for seat in now.seats):
        return None
    if not now.has_tasks and not any(seat.alive for seat in now.seats):
        return EndedBy.EXITED if now.quiet_for >= _ALL_EXITED_SETTLE else None
    if not scripts:
        return EndedBy.IDLE if now.still_for >= settle else None
    return EndedBy.QUIET if quiet_time is not None and now.quiet_for >= quiet_time else None
