"""AGENT-SPEC.md makes no claim without naming the cell that proves it.

A claim is a row of a table whose last column is headed `Proved by`. It names a cell with a link to
that cell's folder.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from runner.cell.corpus import Corpus
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError
from runner.util.errors import nearest
from runner.util.text import read_text

SPEC = "AGENT-SPEC.md"

_LARGEST_SPEC = 1 << 20
_HEADING = re.compile(r"\|\s*Proved by\s*\|?\s*$")
_RULE = re.compile(r"[\s|:-]+")
_LINK = re.compile(r"\]\((?:\./)?cells/([^/)#\s]+)")


def broken_claims(corpus: Corpus) -> Iterator[SourceError]:
    """Claims that name no cell, or one that is gone. A corpus without the file makes none."""
    path = corpus.root / SPEC
    if not path.is_file():
        return
    try:
        lines = read_text(path, _LARGEST_SPEC).split("\n")
    except UserError as error:
        yield Place(path).error(error.message.removeprefix(f"{path}: "), error.hint)
        return
    cells = [name for name in corpus.names() if any((corpus.cells / name).glob("*.kdl"))]
    among_claims = False
    for number, line in enumerate(lines, 1):
        among_claims &= line.lstrip().startswith("|")
        links = list(_LINK.finditer(line))
        if among_claims and not links and not _RULE.fullmatch(line):
            yield Place(path, number, 1, line).error(
                "this claim names no cell that proves it", "end the row with [NAME](cells/NAME/)"
            )
        for link in (link for link in links if link[1] not in cells):
            match = nearest(link[1], cells)
            yield Place(path, number, link.start(1) + 1, line).error(
                f"the cell `{link[1]}`, which proves this claim, is gone",
                f"did you mean `{match}`?" if match else "restore the cell, or withdraw the claim",
            )
        among_claims |= bool(_HEADING.search(line))
