"""Putting a judge's question to a seat."""

import time
from collections.abc import Callable

from runner.bus.message import Message
from runner.run.plan import Plan
from runner.run.team.buslog import BusLog
from runner.run.team.seat import RunningSeat
from runner.run.team.waiting import settle_time
from runner.util.aio.cue import Cue


async def answer_of(
    seat: RunningSeat,
    question: str,
    is_answer: Callable[[Message], bool],
    plan: Plan,
    bus: BusLog,
    changed: Cue,
) -> Message | None:
    """None once the seat plainly never will answer."""
    name, requester = seat.id, plan.cell.requester
    bus.scan()
    seen, asked_at = len(bus.deliveries), time.monotonic()
    if not bus.send(requester, name, question, subject="judge"):
        return None
    while True:
        state = seat.state()
        bus.scan()
        for delivery in bus.deliveries[seen:]:
            message = delivery.message
            if delivery.to == requester and message.is_from(name) and is_answer(message):
                return message
        resting = state.is_model and not (state.in_a_turn or state.expecting)
        rested = time.monotonic() - max(asked_at, seat.changed_at)
        replied = any(it.message.is_from(name) for it in bus.deliveries[seen:])
        patience = settle_time(plan, seat, answered=replied)
        if not state.alive or (resting and rested >= patience):
            return None
        await changed.wait(0.5)
