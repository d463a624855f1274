"""Turning Ctrl-C and its kin into a request that the program answers in its own time."""

import os
import signal
from types import FrameType
from typing import Any, Self

import anyio


class Interrupts:
    """While entered, SIGINT, SIGTERM and SIGHUP are noted instead of obeyed.

    A second signal changes nothing, so teardown and the receipt cannot be cut short. A SIGHUP that
    was ignored on entry, as under nohup, stays ignored.
    """

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        self._reading, self._writing = os.pipe()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                self._previous[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        os.close(self._reading)
        os.close(self._writing)

    def fileno(self) -> int:
        """Readable once a signal has come."""
        return self._reading

    async def wait(self) -> signal.Signals:
        # Only one task may wait on a descriptor, so each has its own.
        with open(os.dup(self._reading), "rb") as reading:
            while self.received is None:
                await anyio.wait_readable(reading)
        return self.received

    def _note(self, number: int, _: FrameType | None) -> None:
        if self.received is None:
            self.received = signal.Signals(number)
            os.write(self._writing, b"!")
