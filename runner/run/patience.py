"""How long a seat or a judge waits out a provider's passing errors."""

import time

from runner.run.clock import RunClock

BACK_OFF = (2.0, 10.0, 30.0, 90.0)
"""Seconds before each new try, for errors with no reply between them."""
MOST_RETRIES = 20
"""For one seat or judge, in a whole run."""

_SCRIPTED_PACE = 0.01


class Patience:
    """That of one seat or judge."""

    def __init__(self, clock: RunClock, *, live: bool) -> None:
        self._clock, self._pace = clock, 1 if live else _SCRIPTED_PACE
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
        if out_of_tries or self._clock.is_out_of_patience:
            return None
        wait, now = BACK_OFF[self._in_a_row] * self._pace, time.time()
        self._in_a_row, self._in_all = self._in_a_row + 1, self._in_all + 1
        self._clock.give_back(now, now + wait)
        return wait
