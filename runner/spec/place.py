"""Places in source files, and errors that point at them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from runner.util.errors import UserError
from runner.util.text import printable

_WIDTH = 100


@dataclass(frozen=True)
class Place:
    path: Path
    line: int = 1
    column: int = 1
    source: str = field(default="", repr=False)
    """The text of the line."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"

    def error(self, message: str, hint: str | None = None) -> SourceError:
        return SourceError(self, message, hint)


class SourceError(UserError):
    def __init__(self, place: Place, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.place = place

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.message}"]
        if self.place.source.strip():
            start = max(0, self.place.column - 1 - _WIDTH // 2)
            source = self.place.source.replace("\t", " ")
            before = printable(source[start : self.place.column - 1])
            number = str(self.place.line)
            lines.append(f"  {number} | {printable(source[start : start + _WIDTH])}")
            lines.append(f"  {' ' * len(number)} | {' ' * len(before)}^")
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


def placed(error: UserError | OSError, fallback: Path) -> SourceError:
    """An error that begins `path:line:`, or names no place at all, as one that has a place."""
    if isinstance(error, SourceError):
        return error
    if isinstance(error, OSError):
        path = Path(os.fsdecode(error.filename or fallback))
        place = Place(path if path.is_absolute() else fallback)
        return place.error(f"{path.name} cannot be used: {error.strerror}", "mend that")
    form = rf"(?s)({re.escape(str(fallback))}|/.+?)(?::(\d+))?: (.+)"
    if parts := re.fullmatch(form, error.message):
        return Place(Path(parts[1]), int(parts[2] or 1)).error(parts[3], error.hint)
    return Place(fallback).error(error.message, error.hint)
