"""Following a CLI from outside: whether it is working, what it heard, used and ran into."""

import abc
import contextlib
import enum
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from runner.harness.metering import merge_records
from runner.provider.base import ModelCall, PlanWindow, ProviderError
from runner.util.files import open_regular
from runner.util.text import one_line, plural

Row = dict[str, Any]

_LONGEST_ROW = 64 << 20
ODD_ROW = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What reading a row may raise: the formats are not stable, and most rows are not for us."""


PROMPT_AFTER_ERROR = "[cellrun] A passing provider error ended your last turn. Go on from there."
DENIAL = "Nobody is here to approve or answer this, so it is denied. Go on without it."
PROMPT_AFTER_DENIAL = f"[cellrun] {DENIAL}"
PASSING_ERROR = "passing-error"
DEAD_MCP_SERVER = "mcp-failed"

RULED_INPUT_BOX = re.compile(
    r"(?m)^─{3}.*\n[❯›](?!\s\d+\. )(.*(?:\n(?!─).*){0,12})\n─{3}.*(?=(?:\n(?![─▔]).*){0,10}\Z)"
)
"""A prompt between two rules, at the foot of the screen."""

_MOST_INCIDENTS = 20
"""Of each kind."""
_TIME_FOR_USAGE = 4.0


class Activity(enum.StrEnum):
    STARTING = "starting"
    BUSY = "busy"
    IDLE = "idle"
    BLOCKED = "blocked"


@dataclass(frozen=True)
class Incident:
    """Something that the receipt should say of a launch."""

    kind: str
    text: str


@dataclass(frozen=True)
class FailedRequest:
    """One try that the provider refused, or that never reached it. The CLI may try again."""

    model: str
    at: float
    thread: str
    status: int
    """0 if there was no answer."""
    message: str


class Session(abc.ABC):
    """Everything that happens in one private config folder, over any number of launches.

    What was read once is remembered, so deleting a transcript hides no usage.
    """

    is_real: ClassVar[bool] = True
    """Whether it is a real CLI's, whose every turn is a request to a provider."""
    settle_time: ClassVar[float] = 5.0
    """How long it must look idle before it surely has nothing in hand."""
    debounce: ClassVar[float] = 0.5
    """How long it can look idle between two turns."""
    screen_tells_more: ClassVar[bool] = False
    """Whether its screen must be read as it goes, for banners and for `offline`."""
    screen_tells_all: ClassVar[bool] = False
    """Whether it must be shown its screen after any output, having no other sign of its state."""
    pause_before_return: ClassVar[float] = 0.0
    """For a CLI that takes a Return which follows a paste at once as a part of it."""

    dialogs: re.Pattern[str] | None = None
    """What its start-up dialogs say."""
    input_box: ClassVar[re.Pattern[str] | None] = None
    """Its input box, which most dialogs replace. The first group is the text in the box."""
    floating_dialog: ClassVar[re.Pattern[str] | None] = None
    """The title of a dialog that leaves the input box in sight."""
    faults_on_screen: ClassVar[re.Pattern[str] | None] = None
    """What it says when it stops in mid-turn for a reason that is not the team's."""

    def __init__(self, config: Path) -> None:
        self.config = config
        self.activity = Activity.STARTING
        self.since = time.monotonic()
        self.blocked_on = ""
        self.prompts: list[str] = []
        """What the CLI has acknowledged as typed."""
        self.errors: list[ProviderError] = []
        """Those that last, or after which nobody can try again."""
        self.setbacks: list[ProviderError] = []
        """Errors that may pass. Whoever set `resumable` must settle them."""
        self.resumable = False
        self.delegated = False
        """A model seat launched it, as it might a sub-agent."""
        self.delays: list[tuple[float, float]] = []
        """From when to when, in Unix seconds, the provider kept it waiting."""
        self.incidents: list[Incident] = []
        self.plan_windows: dict[int, PlanWindow] = {}
        self.metered: list[ModelCall] = []
        """The requests that its telemetry has reported."""
        self.failed_requests: list[FailedRequest] = []
        """Likewise, for a CLI that tells of them nowhere else."""
        self.lives = 0
        """How often it has been launched as a seat."""
        self.finished_turn_at = 0.0
        """The end of the last turn that is known to have gone well, in Unix seconds."""
        self.has_ended = False
        self.version: str | None = None
        self.last_row_at = time.monotonic()
        self._calls: dict[str, ModelCall] = {}
        self._offsets: dict[Path, int] = {}
        self._has_boot_prompt = False
        self._may_ask_approval = False
        self._was_busy = False
        self._turn_failed = False

    @staticmethod
    def read_telemetry(record: Row) -> ModelCall | FailedRequest | Incident | None:
        """What a log record's attributes say that a run needs. The rest is never kept."""
        return None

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
        self.resumable, self.setbacks = True, []
        self.lives += 1

    def feed(self, output: bytes) -> None:  # noqa: B027
        """Take in terminal output, for a CLI that signals its state there."""

    def see(self, screen: str) -> None:  # noqa: B027
        """Only with `screen_tells_all`."""

    def entered(self, line: str) -> None:  # noqa: B027
        """Return has just been pressed on it."""

    def exited(self, code: int) -> None:  # noqa: B027
        """For a seat, after its last output."""

    def dialog(self, screen: str) -> str | None:
        return found[0] if (found := self.dialogs and self.dialogs.search(screen)) else None

    def offline(self, screen: str) -> bool:
        """Whether the CLI is retrying for ever, with no record of it but on its screen."""
        return False

    def recorded(self) -> list[ModelCall]:
        """The requests that its transcripts show."""
        return list(self._calls.values())

    def calls(self) -> list[ModelCall]:
        return merge_records(self.metered, self.recorded()).calls

    def disagreement(self) -> str | None:
        """How its telemetry falls short of its transcripts, if it does."""
        if not (disputed := merge_records(self.metered, self.recorded()).disputed):
            return None
        if not self.metered:
            return "it sent no telemetry, so its usage is from its transcripts, which miss some"
        return f"its transcripts show more than its telemetry for {plural(disputed, 'request')}"

    @property
    def turns(self) -> int:
        """How many prompts the CLI took."""
        return len(self.prompts)

    @property
    def replies(self) -> int:
        """It grows whenever the model answers in the conversation."""
        return len(self._calls)

    def worked_unmetered(self) -> bool:
        """Whether it has taken a turn of which neither source has any record."""
        explained = self.metered or self._calls or self.errors or self.setbacks or self.incidents
        finished = self.activity is Activity.IDLE and self._is_at_rest()
        return bool(self.is_real and self._was_busy and self.prompts and finished and not explained)

    def is_at_prompt(self) -> bool:
        """Whether it would take up at once whatever is typed."""
        return self.activity is Activity.IDLE

    def accepts_input(self) -> bool:
        """A notice typed at an approval would answer it, so a CLI that may ask must be idle."""
        busy_is_safe = self.activity is Activity.BUSY and not self._may_ask_approval
        return self.activity is Activity.IDLE or busy_is_safe

    def poll(self) -> None:
        for path in self.transcripts():
            for line in self._new_lines(path):
                self.last_row_at = time.monotonic()
                with contextlib.suppress(*ODD_ROW):
                    self._read(path, row_in(line))
        if (activity := self._observe()) is not self.activity:
            if self.activity is Activity.IDLE and not self._turn_failed:
                self.finished_turn_at = time.time() - (time.monotonic() - self.since)
            self._turn_failed &= activity is not Activity.BUSY
            self.activity, self.since = activity, time.monotonic()
            self._was_busy |= activity is Activity.BUSY

    def note(self, kind: str, text: str) -> None:
        incident = Incident(kind, one_line(text[:2000], 300))
        alike = [each for each in self.incidents if each.kind == kind]
        if incident not in alike and len(alike) < _MOST_INCIDENTS:
            self.incidents.append(incident)

    def settle_setbacks(self, remedy: str | None) -> None:
        """With no remedy, the last of them counts as an error that lasts."""
        for error in self.setbacks[-1:]:
            if remedy:
                self.note(PASSING_ERROR, f"{remedy} after an error ({error.kind}): {error.message}")
            else:
                self.errors.append(error)
        self.setbacks = []

    def _fail(self, error: ProviderError, *, delegated: bool = False) -> None:
        if (delegated or self.delegated) and not error.is_about_the_account:
            self.note(
                "sub-agent-error", f"a sub-agent got an error ({error.kind}): {error.message}"
            )
        else:
            self._turn_failed = True
            (self.setbacks if error.may_pass and self.resumable else self.errors).append(error)

    def _is_at_rest(self) -> bool:
        """Whether all that it will say of its turns so far has been said."""
        idle_for = time.monotonic() - self.since if self.activity is Activity.IDLE else 0
        return self.has_ended or idle_for > _TIME_FOR_USAGE

    def _new_lines(self, path: Path) -> Iterator[bytes]:
        offset = self._offsets.get(path, 0)
        with contextlib.suppress(OSError), open(open_regular(path), "rb") as file:
            file.seek(offset)
            while line := file.readline(_LONGEST_ROW):
                if not line.endswith(b"\n") and len(line) < _LONGEST_ROW:
                    return  # It is still being written.
                self._offsets[path] = file.tell()
                yield line


def row_time(row: Row) -> float:
    stamp = row.get("timestamp")
    return datetime.fromisoformat(stamp).timestamp() if isinstance(stamp, str) else time.time()


def count(usage: Row, key: str) -> int:
    return max(0, int(usage.get(key) or 0))


def plan_window(minutes: Any, used_percent: Any, resets_at: Any) -> PlanWindow:
    """Raises one of `ODD_ROW` for values that are no numbers."""
    when = datetime.fromtimestamp(resets_at).timestamp() if resets_at else None
    return PlanWindow(int(minutes), round(used_percent * 10) / 10, when)


def row_in(line: bytes) -> Row:
    """Empty for anything but a JSON object."""
    try:
        return row if isinstance(row := json.loads(line), dict) else {}
    except (ValueError, RecursionError):
        return {}
