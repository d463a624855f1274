"""Following a CLI from outside: whether it is working, what it heard, used and ran into."""

import abc
import contextlib
import enum
import json
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from runner.provider.base import ModelCall, ProviderError
from runner.util.files import open_regular

Row = dict[str, Any]

_LONGEST_ROW = 64 << 20
ODD_ROW = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What reading a row may raise: the formats are not stable, and most rows are not for us."""


class Activity(enum.StrEnum):
    STARTING = "starting"
    BUSY = "busy"
    IDLE = "idle"
    BLOCKED = "blocked"


class Session(abc.ABC):
    """Everything that happens in one private config folder, over any number of launches.

    What was read once is remembered, so deleting a transcript hides no usage.
    """

    settle_time: ClassVar[float] = 5.0
    """How long it must look idle before it surely has nothing in hand."""
    debounce: ClassVar[float] = 0.5
    """How long it can look idle between two turns."""
    screen_tells_more: ClassVar[bool] = False
    """Whether its screen must be read as it goes, for banners and for `offline`."""

    dialogs: ClassVar[re.Pattern[str] | None] = None
    """What its start-up dialogs say."""

    def __init__(self, config: Path) -> None:
        self.config = config
        self.activity = Activity.STARTING
        self.since = time.monotonic()
        self.blocked_on = ""
        self.prompts: list[str] = []
        """What the CLI has acknowledged as typed."""
        self.errors: list[ProviderError] = []
        self.version: str | None = None
        self.last_row_at = time.monotonic()
        self._calls: dict[str, ModelCall] = {}
        self._offsets: dict[Path, int] = {}
        self._has_boot_prompt = False
        self._may_ask_approval = False

    @abc.abstractmethod
    def transcripts(self) -> list[Path]: ...

    @abc.abstractmethod
    def _read(self, path: Path, row: Row) -> None:
        """Take in one new row of a transcript."""

    @abc.abstractmethod
    def _observe(self) -> Activity: ...

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        self.poll()
        self._has_boot_prompt, self._may_ask_approval = has_prompt, may_ask_approval
        self.activity, self.since = Activity.STARTING, time.monotonic()

    def feed(self, output: bytes) -> None:  # noqa: B027
        """Take in terminal output, for a CLI that signals its state there."""

    def dialog(self, screen: str) -> str | None:
        return found[0] if (found := self.dialogs and self.dialogs.search(screen)) else None

    def offline(self, screen: str) -> bool:
        """Whether the CLI is retrying for ever, with no record of it but on its screen."""
        return False

    def calls(self) -> list[ModelCall]:
        return list(self._calls.values())

    def is_at_prompt(self) -> bool:
        """Whether it would take up at once whatever is typed."""
        return self.activity is Activity.IDLE

    def accepts_input(self) -> bool:
        """A notice typed at an approval would answer it, so a CLI that may ask must be idle."""
        busy_is_safe = self.activity is Activity.BUSY and not self._may_ask_approval
        return self.activity is Activity.IDLE or busy_is_safe

    def poll(self) -> None:
        for path in self.transcripts():
            for row in self._new_rows(path):
                with contextlib.suppress(*ODD_ROW):
                    self._read(path, row)
        if (activity := self._observe()) is not self.activity:
            self.activity, self.since = activity, time.monotonic()

    def _new_rows(self, path: Path) -> Iterator[Row]:
        offset = self._offsets.get(path, 0)
        with contextlib.suppress(OSError), open(open_regular(path), "rb") as file:
            file.seek(offset)
            while line := file.readline(_LONGEST_ROW):
                if not line.endswith(b"\n") and len(line) < _LONGEST_ROW:
                    return  # It is still being written.
                self._offsets[path], self.last_row_at = file.tell(), time.monotonic()
                yield row_in(line)


def row_time(row: Row) -> float:
    stamp = row.get("timestamp")
    return datetime.fromisoformat(stamp).timestamp() if isinstance(stamp, str) else time.time()


def count(usage: Row, key: str) -> int:
    return max(0, int(usage.get(key) or 0))


def row_in(line: bytes) -> Row:
    """Empty for anything but a JSON object."""
    try:
        return row if isinstance(row := json.loads(line), dict) else {}
    except (ValueError, RecursionError):
        return {}
