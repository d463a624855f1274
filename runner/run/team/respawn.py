"""`supervise`: how soon a dead seat or task comes back."""

from __future__ import annotations

from collections import deque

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
