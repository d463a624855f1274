"""Following a CLI of which nothing is known but what its screen shows."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from runner.harness.session import Activity, Row, Session
from runner.provider.base import ProviderError, ProviderErrorKind
from runner.util.files import read_or_empty
from runner.util.text import decode, one_line

LAST_WORDS = "last-words.txt"
"""The end of what a one-shot launch wrote to standard error, if it failed."""

_KEPT = 4000
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r")


@dataclass(frozen=True)
class Signs:
    ready: re.Pattern[str]
    idle: re.Pattern[str] | None
    busy: re.Pattern[str] | None
    quiet: float
    """Seconds for which it must also have printed nothing, to count as idle."""
    dialog: re.Pattern[str] | None
    error: re.Pattern[str] | None


class ScreenSession(Session):
    screen_tells_all = True
    pause_before_return = 0.3

    def __init__(self, config: Path, signs: Signs) -> None:
        super().__init__(config)
        self.dialogs = signs.dialog
        self._signs, self._screen, self._printed_at = signs, "", time.monotonic()
        self._was_ready, self._last_output = False, b""
        self._entered: str | None = None

    def transcripts(self) -> list[Path]:
        return []

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._screen, self._was_ready, self._entered = "", False, None
        self._last_output = b""

    def feed(self, output: bytes) -> None:
        """That it reacts to a Return is all the receipt that there is."""
        self._printed_at, self._last_output = (
            time.monotonic(),
            (self._last_output + output)[-_KEPT:],
        )
        if self._entered is not None:
            self.prompts.append(self._entered)
            self._entered = None

    def see(self, screen: str) -> None:
        self._screen = screen
        self._was_ready |= bool(self._signs.ready.search(screen)) and not self.dialog(screen)

    def entered(self, line: str) -> None:
        self._entered = line

    def exited(self, code: int) -> None:
        if 0 < code < 128:
            self._look_for_an_error(_ESCAPES.sub("", decode(self._last_output)))

    def accepts_input(self) -> bool:
        """Nobody knows what it does with keys in mid-turn."""
        return self.activity is Activity.IDLE

    def worked_unmetered(self) -> bool:
        return True

    def _read(self, path: Path, row: Row) -> None:
        raise ValueError("it has no transcript")

    def _observe(self) -> Activity:
        signs, screen = self._signs, self._screen
        if not self.lives:
            self._look_for_an_error(decode(read_or_empty(self.config / LAST_WORDS, _KEPT)))
        if not self._was_ready:
            return Activity.STARTING
        looks_busy = signs.busy and signs.busy.search(screen)
        looks_idle = not signs.idle or signs.idle.search(screen)
        if looks_busy or not looks_idle or time.monotonic() - self._printed_at < signs.quiet:
            return Activity.BUSY
        self._look_for_an_error(screen)
        return Activity.IDLE

    def _look_for_an_error(self, text: str) -> None:
        """It always lasts: an old one may stay on the screen after a good turn."""
        sign = self._signs.error
        if sign and not self.errors and (found := sign.search(text)):
            line = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
            self._turn_failed = True
            self.errors.append(ProviderError(ProviderErrorKind.OUTAGE, one_line(line, 300)))
