"""The time that a team or a judge has really had."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

import anyio

MOST_LOST_TIME = 600.0
"""Seconds that a run may lose to its provider."""

LONG_PAUSE = 10.0
"""One that a person should hear of, and that a test's own timers may not survive."""

_LOOK_EVERY = 1.0
_LONGEST_GAP = 3.0
"""Someone reads the clock each second, so a longer gap means that the runner was not running."""


class RunClock:
    """It stands still while the runner is paused, and while a provider keeps a seat waiting."""

    def __init__(self) -> None:
        self.paused = 0.0
        self.lost = 0.0
        self._lost_until = time.time()
        self._last_look = time.monotonic()

    @property
    def is_out_of_patience(self) -> bool:
        return self.lost >= MOST_LOST_TIME

    def now(self) -> float:
        gap = (moment := time.monotonic()) - self._last_look
        self.paused += gap - _LOOK_EVERY if gap > _LONGEST_GAP else 0
        self._last_look = moment
        return moment - self.paused - self.lost

    def give_back(self, start: float, end: float) -> None:
        """Both are Unix seconds, and `end` may be yet to come. Time that two lose counts once."""
        more = max(0.0, end - max(start, self._lost_until))
        self.lost = min(self.lost + more, MOST_LOST_TIME)
        self._lost_until = max(self._lost_until, end)

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """A block that is cancelled when `now` reaches the deadline."""
        loop = asyncio.get_running_loop()
        timer: asyncio.Handle

        def look() -> None:
            nonlocal timer
            if (left := deadline - self.now()) > 0:
                timer = loop.call_later(min(left, _LOOK_EVERY), look)
            else:
                scope.cancel()

        with anyio.CancelScope() as scope:
            timer = loop.call_soon(look)
            try:
                yield
            finally:
                timer.cancel()
