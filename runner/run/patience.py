"""How long a run waits out a provider's passing errors, and the time that it gives back."""

import contextlib
import time
from collections.abc import Iterator

import anyio

BACK_OFF = (2.0, 10.0, 30.0, 90.0)
"""Seconds before each new try, for errors with no reply between them."""
MOST_LOST_TIME = 600.0
MOST_RETRIES = 20
"""For one seat or judge, in a whole run."""

_SCRIPTED_PACE = 0.01


class LostTime:
    """Time that two seats lose together counts once."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._until = time.time()
        self._scope: anyio.CancelScope | None = None

    def add(self, start: float, end: float) -> None:
        """Both are Unix seconds, and `end` may be yet to come."""
        more = min(max(0.0, end - max(start, self._until)), MOST_LOST_TIME - self.seconds)
        self.seconds, self._until = self.seconds + more, max(self._until, end)
        if self._scope:
            self._scope.deadline += more

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """A block that is cancelled at the deadline, plus all the time lost by then."""
        with anyio.CancelScope(deadline=deadline + self.seconds) as self._scope:
            yield


class Patience:
    """That of one seat or judge."""

    def __init__(self, lost: LostTime, *, live: bool) -> None:
        self._lost, self._pace = lost, 1 if live else _SCRIPTED_PACE
        self._replies = 0
        self._in_a_row = 0
        self._in_all = 0

    def next_wait(self, replies: int = 0) -> float | None:
        """Seconds to wait, which are given back. None once the error counts as lasting.

        `replies` is how many the model has given so far: any new one starts the back-off afresh.
        """
        if replies != self._replies:
            self._replies, self._in_a_row = replies, 0
        out_of_tries = self._in_a_row == len(BACK_OFF) or self._in_all == MOST_RETRIES
        if out_of_tries or self._lost.seconds >= MOST_LOST_TIME:
            return None
        wait, now = BACK_OFF[self._in_a_row] * self._pace, time.time()
        self._in_a_row, self._in_all = self._in_a_row + 1, self._in_all + 1
        self._lost.add(now, now + wait)
        return wait
