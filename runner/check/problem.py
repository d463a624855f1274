"""What rules make their findings from."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from runner.spec.place import Place, SourceError
from runner.util.errors import UserError
from runner.util.text import line_at

T = TypeVar("T")


class Doubt(SourceError):  # noqa: N818
    """A fault that may be deliberate. It is a warning, whatever its rule's severity."""


class Shared:
    """Something that several rules look at."""

    def __init__(self) -> None:
        self._results: dict[object, Any] = {}

    def once(self, work: Callable[[Self], T]) -> T:
        if work not in self._results:
            self._results[work] = work(self)
        return cast("T", self._results[work])


def guarded(
    find: Callable[[T], Iterable[SourceError]], subject: T, fallback: Path
) -> Iterator[SourceError]:
    """A file that stops a rule is one more finding, and the check goes on."""
    try:
        yield from find(subject)
    except (UserError, OSError) as error:
        yield placed(error, fallback)
    except RecursionError:
        yield Place(fallback).error("this is nested too deeply to check", "flatten it")


def first_difference(left: list[str], right: list[str]) -> int | None:
    """The number of the first line on which two texts differ."""
    pairs = enumerate(itertools.zip_longest(left, right), 1)
    return next((number for number, (one, other) in pairs if one != other), None)


def place_of(path: Path, text: str, *needles: str) -> Place:
    """The line of the last needle that is there, each looked for from the one before it."""
    offset = 0
    for needle in needles:
        offset = max(offset, text.find(needle, offset))
    return Place(path, line_at(text, offset))


def placed(error: UserError | OSError, fallback: Path) -> SourceError:
    """An error that begins `path:line:`, or names no place at all, as one that has a place."""
    if isinstance(error, SourceError):
        return error
    if isinstance(error, OSError):
        path = Path(os.fsdecode(error.filename or fallback))
        place = Place(path if path.is_absolute() else fallback)
        return place.error(f"{path.name} cannot be used: {error.strerror}", "mend that")
    if parts := re.fullmatch(r"(/.+?)(?::(\d+))?: (.+)", error.message, re.DOTALL):
        return Place(Path(parts[1]), int(parts[2] or 1)).error(parts[3], error.hint)
    return Place(fallback).error(error.message, error.hint)
