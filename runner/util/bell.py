"""Waking a thread, or a task, that waits on descriptors."""

import contextlib
import os
import selectors
import threading
from typing import Any, Self


class Bell:
    """It is readable from a `ring` until the next `silence`. Any thread may ring it."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        self._lock, self._is_open = threading.Lock(), True
        for end in (self._reading, self._writing):
            os.set_blocking(end, False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_open = False
            os.close(self._reading)
            os.close(self._writing)

    def fileno(self) -> int:
        return self._reading

    def ring(self) -> None:
        with self._lock, contextlib.suppress(BlockingIOError):
            if self._is_open:
                os.write(self._writing, b"!")

    def silence(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._reading, 1 << 16)


def readable(*files: Any, timeout: float | None = None) -> list[Any]:
    """Wait until some are. None stands for no file. Unlike `select`, this takes any descriptor."""
    with selectors.PollSelector() as selector:
        for file in filter(None, files):
            selector.register(file, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(timeout)]
