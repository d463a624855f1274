"""What the scripted server needs of a provider's wire format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass(frozen=True)
class ModelRequest:
    prompt: str | None = None
    """What the user has said since the model last spoke."""
    is_side: bool = False
    """A request outside the conversation, such as for a title."""
    running: int | None = None
    """The handle of a command that has not finished yet."""


@dataclass(frozen=True)
class ModelReply:
    """Text that ends the turn, a command to run, or a running command to wait for."""

    text: str = ""
    command: str | None = None
    wait_for: int | None = None


@dataclass(frozen=True)
class Refusal:
    status: int
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Used:
    """As in a receipt, the kinds of input do not overlap."""

    input: int = 100
    cache_read: int = 300
    output: int = 42


class Dialect(Protocol):
    route: str
    """Where requests are posted, below the base URL's host."""

    def tools(self, body: Json) -> list[Json]:
        """Those that a request offers the model."""

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest: ...

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        """The server-sent events of a reply. `name` is unique to it."""

    def refusal(self, kind: str) -> Refusal: ...
