"""Showing a run as it goes. A thread does the writing, so a slow terminal cannot stall the run."""

import collections
import contextlib
import enum
import io
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from runner.cli.flags import F
from runner.evidence.events import Event, Observer, Payer, Remark, RunFinished
from runner.report.text.progress import JobNames, progress_line

if TYPE_CHECKING:
    from runner.report.live import LiveView


_URGENT = (RunFinished, Remark)
"""The caller prints right after these."""
_MOST_WAITING = 50_000
_PATIENCE = 2.0
"""How long the run waits, at its end, for a terminal that takes nothing."""
_REDRAW_EVERY = 1.0
_BETWEEN_DRAWS = 0.1


class Verbosity(enum.Enum):
    QUIET = "quiet"
    NORMAL = "normal"
    VERBOSE = "verbose"


def verbosity(command: F) -> F:
    """Add `-q` and `-v` to a command, which takes `verbosity: Verbosity`."""
    quiet = click.option(
        "-q",
        "--quiet",
        "verbosity",
        flag_value=Verbosity.QUIET,
        type=click.UNPROCESSED,
        help="Show no progress, only the result.",
    )
    verbose = click.option(
        "-v",
        "--verbose",
        "verbosity",
        flag_value=Verbosity.VERBOSE,
        type=click.UNPROCESSED,
        callback=lambda _context, _parameter, value: value or Verbosity.NORMAL,
        help="Show every event: seat states, DINGs, launches and spend.",
    )
    return quiet(verbose(command))


@contextlib.contextmanager
def watching(verbosity: Verbosity | None = None) -> Iterator[Observer]:
    """An observer for any number of runs."""
    if sys.stderr is None:
        yield lambda _: None
        return
    relay = _Relay(verbosity or Verbosity.NORMAL)
    try:
        yield relay.observe
    finally:
        relay.close()


class _Stderr(io.StringIO):
    """Unbuffered, so that a write which never returns holds no lock that the exit needs."""

    def __init__(self) -> None:
        super().__init__()
        self.written = 0
        self._encoding = sys.stderr.encoding

    def write(self, text: str) -> int:
        data = memoryview(text.encode(self._encoding, errors="replace"))
        with contextlib.suppress(OSError):
            while data:
                select.select([], [2], [])
                with contextlib.suppress(BlockingIOError):
                    data = data[os.write(2, data[: select.PIPE_BUF]) :]
                self.written += 1
        return len(text)


class _PlainView:
    def __init__(self, stream: _Stderr, *, verbose: bool) -> None:
        self._stream = stream
        self._verbose = verbose
        self._names = JobNames()

    def on_event(self, event: Event, at: float) -> None:
        prefix = self._names.prefix(event)
        if line := progress_line(event, verbose=self._verbose):
            self._stream.write(f"{prefix}{line}\n")

    def draw(self) -> None:
        pass

    def close(self) -> None:
        pass


class _Relay:
    def __init__(self, verbosity: Verbosity) -> None:
        self._verbosity = verbosity
        self._stream = _Stderr()
        self._waiting = collections.deque[tuple[Event, float]](maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._drawing = False
        self._closing = False
        self._stalled_at: int | None = None
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    def observe(self, event: Event) -> None:
        # Who pays is said however quiet the run.
        if self._verbosity is Verbosity.QUIET and not isinstance(event, Payer):
            return
        with self._changed:
            self._waiting.append((event, time.monotonic()))
            self._changed.notify_all()
        if isinstance(event, _URGENT):
            self._catch_up(lambda: not (self._waiting or self._drawing))

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._catch_up(lambda: not (self._closing or self._waiting))

    def _catch_up(self, shown: Callable[[], bool]) -> None:
        """Let what was observed come before what the caller prints next, if the terminal reads."""
        with self._changed:
            while self._stalled_at != self._stream.written and self._thread.is_alive():
                before = self._stream.written
                if self._changed.wait_for(shown, _PATIENCE):
                    return
                if self._stream.written == before and not select.select([], [2], [], 0)[1]:
                    self._stalled_at = before

    def _show(self) -> None:
        live = self._verbosity is not Verbosity.QUIET and _has_a_screen()
        view = self._view(live=live)
        closing = False
        while not closing:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._waiting or self._closing, _REDRAW_EVERY if live else None
                )
                batch, closing, self._drawing = list(self._waiting), self._closing, True
                self._waiting.clear()
            for event, at in batch:
                view.on_event(event, at)
            view.draw()
            if closing:
                view.close()
            with self._changed:
                self._drawing = False
                self._closing &= not closing
                self._changed.notify_all()
                if live and not closing:
                    self._changed.wait_for(self._is_urgent, _BETWEEN_DRAWS)

    def _is_urgent(self) -> bool:
        last = self._waiting[-1][0] if self._waiting else None
        return self._closing or isinstance(last, _URGENT)

    def _view(self, *, live: bool) -> "_PlainView | LiveView":
        verbose = self._verbosity is Verbosity.VERBOSE
        if not live:
            return _PlainView(self._stream, verbose=verbose)
        from runner.report.live import LiveView

        return LiveView(self._stream, verbose=verbose)


def _has_a_screen() -> bool:
    """Redrawing from a background job would overwrite what the user is doing."""
    if not os.isatty(2) or os.environ.get("TERM", "dumb") in ("", "dumb", "unknown"):
        return False
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return True
