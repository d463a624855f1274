"""What rules make their findings from."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from runner.spec.place import Place, SourceError, placed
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
