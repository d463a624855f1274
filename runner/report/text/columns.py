"""Plain tables for a terminal or a log file."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import ParamSpec

from runner.util.text import aligned, one_line

P = ParamSpec("P")
WIDTH = 100


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A text for each row. A first field too long for `WIDTH` gets a line to itself, uncut."""
    table = [[one_line(field) for field in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    room = min(first, max(0, WIDTH - sum(width + 2 for width in others)))
    lines = aligned([name if len(name) <= room else " " * room, *rest] for name, *rest in table)
    return [
        f"{name}\n{line}" if len(name) > room else line
        for (name, *_), line in zip(table, lines, strict=True)
    ]


def wrapped(text: str, indent: str = "") -> list[str]:
    """A cell's name or a flag is never broken at its hyphens."""
    return textwrap.wrap(
        one_line(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )


def as_text(lines: Callable[P, Iterable[str]]) -> Callable[P, str]:
    """Makes a function that yields lines return them as one text."""
    return lambda *args, **kwargs: "".join(f"{line}\n" for line in lines(*args, **kwargs))
