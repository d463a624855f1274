"""What a seat heard, said and did, whichever CLI wrote it down."""

import abc
import contextlib
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from runner.harness.session import ODD_ROW, Row, row_in


class Source(enum.StrEnum):
    USER = "user"
    AGENT = "agent"


@dataclass(frozen=True)
class ToolUse:
    id: str
    name: str
    arguments: Mapping[str, Any] = field(hash=False)
    commands: tuple[str, ...] = ()
    """The shell text that it ran."""
    edits: tuple[str, ...] = ()
    """The files that it wrote with an edit tool, as it named them."""
    folder: str | None = "."
    """Where it began, from the seat's workspace. None if that cannot be told."""
    result: str | None = None
    failed: bool = False


@dataclass(frozen=True)
class TranscriptStep:
    at: float
    source: Source
    text: str = ""
    tool: ToolUse | None = None
    model: str | None = None
    delegated: bool = False
    """A sub-agent took it."""


class Transcript(abc.ABC):
    """One file of one CLI, as steps."""

    pattern: ClassVar[str]
    """Where such files are, in the CLI's own folder."""

    def __init__(self, path: Path) -> None:
        self.steps: list[TranscriptStep] = []
        self.version: str | None = None
        self._calls: dict[str, int] = {}
        with path.open("rb") as file:
            for line in file:
                with contextlib.suppress(*ODD_ROW):
                    self._read(row_in(line))

    @abc.abstractmethod
    def _read(self, row: Row) -> None: ...

    def _add(self, step: TranscriptStep) -> None:
        if step.tool:
            self._calls[step.tool.id] = len(self.steps)
        self.steps.append(step)

    def _tool(self, call: str) -> ToolUse:
        tool = self.steps[self._calls[call]].tool
        assert tool is not None
        return tool

    def _amend(self, call: str, **changes: Any) -> None:
        index = self._calls[call]
        self.steps[index] = replace(self.steps[index], tool=replace(self._tool(call), **changes))


def text_in(content: object) -> str:
    """The CLIs write content as a string, or as a list of parts."""
    if isinstance(content, list):
        return "\n".join(str(part["text"]) for part in content if "text" in part)
    return "" if content is None else str(content)
