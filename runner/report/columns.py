"""Plain tables for a terminal or a log file."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from runner.system.text import one_line

WIDTH = 100

_GAP = "  "


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A text for each row. A first field too long for `WIDTH` gets a line to itself, uncut."""
    table = [[one_line(field) for field in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    first = min(first, max(0, WIDTH - sum(width + len(_GAP) for width in others)))
    return [
        (f"{name}\n{'':{first}}" if len(name) > first else name.ljust(first))
        + "".join(_GAP + each.ljust(w) for each, w in zip(rest, others, strict=True)).rstrip()
        for name, *rest in table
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


def span(seconds: float) -> str:
    """A length of time, as a person would say it."""
    minutes, hours = round(seconds / 60), round(seconds / 60) // 60
    if hours:
        return f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if seconds >= 120 else f"{seconds:.0f} s"
