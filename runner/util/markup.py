"""Markdown and CSV in which text from a cell or an agent stays text."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from runner.util.text import one_line, printable

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
"""Some spreadsheets take the full-width signs too."""
_NEEDS_QUOTES = re.compile('[",;\t\n]')


def markdown_text(text: str) -> str:
    """`text` on one line with its markup escaped, or a dash if it is empty."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text)) or "-"


def markdown_link(text: str, path: str) -> str:
    return f"[{markdown_text(text)}]({quote(path, errors='replace')})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The fields must be Markdown already. Without rows it is the word `None.`"""
    body = list(rows)
    lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
    return "\n".join(lines) if body else "None."


def csv_field(text: str) -> str:
    """`text` with control characters spelled out, and `'` before what would be a formula."""
    plain = text if text.isprintable() else printable(text)
    if plain.lstrip().startswith(_STARTS_A_FORMULA):
        plain = f"'{plain}"
    return '"{}"'.format(plain.replace('"', '""')) if _NEEDS_QUOTES.search(plain) else plain
