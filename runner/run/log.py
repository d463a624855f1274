"""A run's record as it goes: its events, its notices, and the fault that cuts it short."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import anyio

from runner.evidence.events import Aborted, Event, Noticed, Observer
from runner.evidence.receipt import Notice
from runner.evidence.verdict import Reason
from runner.util.redaction import Redactor


class RunLog:
    def __init__(self, path: Path, redactor: Redactor, observer: Observer | None) -> None:
        self.redactor = redactor
        self.notices: list[Notice] = []
        self.started_at = time.time()
        self._file = path.open("a", buffering=1, encoding="utf-8")
        self._observer = observer
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        """Seconds since the run began, even if the wall clock was set back meanwhile."""
        return round(time.monotonic() - self._started, 3)

    def emit(self, event: Event) -> None:
        """A full disk loses the event, and never the run."""
        texts = {name: value for name, value in vars(event).items() if type(value) is str}
        changes: dict[str, Any] = {name: self.redactor.text(text) for name, text in texts.items()}
        event = replace(event, **changes, at=time.time(), elapsed=self.elapsed)
        with contextlib.suppress(OSError):
            self._file.write(json.dumps(event.to_row()) + "\n")
        if self._observer:
            self._observer(event)

    def notice(self, kind: str, text: str, owner: str | None = None) -> None:
        if (notice := Notice(kind, self.redactor.text(text), owner)) not in self.notices:
            self.notices.append(notice)
            self.emit(Noticed(kind, text, owner))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()


class _AbortedError(Exception):
    pass


class Faults:
    """The way to make a run INVALID and cut it short. The first fault is the one that counts."""

    def __init__(self, log: RunLog) -> None:
        self.first: Aborted | None = None
        self._log = log
        self._scopes: list[anyio.CancelScope] = []

    def abort(self, reason: Reason, detail: str, seat: str | None = None) -> None:
        if self.first is None:
            self.first = Aborted(reason, self._log.redactor.text(detail), seat)
            self._log.emit(self.first)
        for scope in self._scopes:
            scope.cancel()

    def fail(self, reason: Reason, detail: str, seat: str | None = None) -> NoReturn:
        """`abort`, and leave the nearest `unless_aborted` block at once."""
        self.abort(reason, detail, seat)
        raise _AbortedError

    @contextlib.contextmanager
    def unless_aborted(self) -> Iterator[None]:
        """An abort cancels the block. Code after it still runs, so teardown always happens."""
        with anyio.CancelScope() as scope, contextlib.suppress(_AbortedError):
            self._scopes.append(scope)
            if self.first:
                scope.cancel()
            yield
