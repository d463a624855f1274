"""What the scripted server needs of a provider's wire format."""

import abc
import enum
import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

WINDOW_MINUTES = {"five-hour": 300, "weekly": 10_080}
SUBTASK = "Look around, as a sub-agent of a rehearsal."


class Purpose(enum.Enum):
    TURN = enum.auto()
    TITLE = enum.auto()
    COMPACTION = enum.auto()
    SEARCH = enum.auto()
    SUB_AGENT = enum.auto()


class Detour(enum.StrEnum):
    """What a real model may do besides its work. A CLI that has no such tool skips it."""

    FILL_CONTEXT = "fill-context"
    SUB_AGENT = "sub-agent"
    SEARCH = "search"
    ASK_PERMISSION = "ask-permission"
    ASK_QUESTION = "ask-question"
    PLAN_MODE = "plan-mode"
    WAKE_UP = "wake-up"


@dataclass(frozen=True)
class ModelRequest:
    prompt: str | None = None
    """What the user has said since the model last spoke."""
    purpose: Purpose = Purpose.TURN
    running: int | None = None
    """The handle of a command that has not finished yet."""


@dataclass(frozen=True)
class ModelReply:
    """Text that ends the turn, a command to run, a running command to wait for, or an act."""

    text: str = ""
    command: str | None = None
    wait_for: int | None = None
    act: Detour | None = None
    purpose: Purpose = Purpose.TURN


@dataclass(frozen=True)
class HttpError:
    status: int
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Used:
    """As in a receipt, the kinds of input do not overlap."""

    input: int = 100
    cache_read: int = 300
    output: int = 42


class Dialect(abc.ABC):
    route: str
    """A pattern for where requests are posted. A group `model` is added to a request's body."""
    usage_event: str
    """The event that has a reply's whole usage. A real provider sends it late."""
    acts: Mapping[Detour, object]
    full_context: int
    """Tokens of input that make the CLI compact its conversation."""

    @abc.abstractmethod
    def tools(self, body: Json) -> list[Json]:
        """Those that a request offers the model."""

    @abc.abstractmethod
    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest: ...

    @abc.abstractmethod
    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        """The server-sent events of a reply. `name` is unique to it."""

    @abc.abstractmethod
    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        """An error in place of a reply, or the events of a stream that opens and then fails."""

    def plan_headers(
        self, used_percent: Mapping[str, int], reset: float | None = None
    ) -> dict[str, str]:
        """How a subscriber is told the use of each of `WINDOW_MINUTES`."""
        return {}

    def is_streamed(self, body: Json) -> bool:
        """If not, the reply is its one event, as plain JSON."""
        return True

    def has_usage(self, event: Json) -> bool:
        return bool(event["type"] == self.usage_event)

    def frame(self, event: Json) -> str:
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def plan_use_at(failure: str) -> dict[str, int]:
    """The windows as they stand when a limit is hit. Empty for any other failure."""
    full = {"plan-limit": "five-hour", "weekly-limit": "weekly"}.get(failure)
    return {name: 100 if name == full else 10 for name in WINDOW_MINUTES if full}


def reset_time(window: str, stated: float | None) -> int:
    return math.ceil(stated or time.time() + WINDOW_MINUTES[window] * 60 // 5)
