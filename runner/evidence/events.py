"""The event log: what happened and when, for the run's folder and for whoever is watching."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.util.redaction import Redactor


@dataclass(frozen=True)
class Event:
    kind: str
    elapsed: float
    fields: Mapping[str, Any]


Observer = Callable[[Event], None]


class EventLog:
    def __init__(self, path: Path, redactor: Redactor, observer: Observer | None) -> None:
        self._file = path.open("a", buffering=1, encoding="utf-8")
        self._redactor = redactor
        self._observer = observer
        self._started = time.monotonic()

    def emit(self, kind: str, /, **fields: object) -> None:
        """A full disk or a closed pipe loses the event, and never the run."""
        clean = {k: self._redactor.text(v) if isinstance(v, str) else v for k, v in fields.items()}
        event = Event(kind, round(time.monotonic() - self._started, 3), clean)
        row = {**clean, "event": kind, "at": time.time(), "elapsed": event.elapsed}
        with contextlib.suppress(OSError):
            self._file.write(json.dumps(row, default=str) + "\n")
        if self._observer:
            with contextlib.suppress(OSError):
                self._observer(event)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()
