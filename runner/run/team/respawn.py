"""`supervise`: how soon a dead seat comes back, and who hears of its crash."""

from __future__ import annotations

from collections import deque

from runner.run.rig import Rig
from runner.run.team.buslog import BusLog
from runner.spec.agent import Restart

DELAY = 2.0


class RespawnBudget:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=Restart.attempts)

    def delay(self, now: float) -> float:
        """Book the next respawn, and say how long it is until then."""
        at = Restart().next_launch(self._recent, now + DELAY)
        assert at is not None
        self._recent.append(at)
        return at - now


def report_crash(rig: Rig, bus: BusLog, seat: str, code: int) -> None:
    body = f"{seat} died with exit code {code}. It will be started again, with none of its memory."
    for ancestor in rig.cell.chain_above(seat):
        rig.log.emit("crash", seat=seat, to=ancestor)
        bus.send("st2", ancestor, body, f"worker crash: {seat}")
