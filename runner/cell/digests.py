"""Three fingerprints of a cell, so that an edit makes stale only what it could have changed."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.cell.load import LARGEST_TASK, judge_scripts
from runner.cell.model import REHEARSAL_FOLDERS, Cell
from runner.cell.persona import persona_files, supplied_text
from runner.spec.kdl import LARGEST_FILE, parse_kdl
from runner.util.files import is_inside
from runner.util.text import read_text

ALGORITHM = "sha256"
LITTER = ("__pycache__", ".DS_Store", ".eval-runs")
"""What tools leave in a cell's folder. It is neither copied nor counted."""


@dataclass(frozen=True)
class Digests:
    world: str
    """What the team gets: the KDL but for its judges, the task, the personas and the fixtures."""
    judges: str
    """The KDL's judges, and every file that is not the world's, a probe's or a README."""
    probes: str
    """The probes and the rehearsal."""

    def judge_alike(self, other: Digests) -> bool:
        """Whether a result for the one holds for the other."""
        return (self.world, self.judges) == (other.world, other.judges)


def digests(cell: Cell) -> Digests:
    """Those of the cell as it is written. A variant has a digest of its own."""
    cell = cell.as_written
    without_judges, judges = _split_declaration(cell)
    task = cell.kickoff.file if cell.kickoff else None
    fixtures = [copy.source for copy in cell.copies]
    claimed = {os.path.normpath(path) for path in (cell.path, *fixtures, *([task] if task else []))}
    personas = {os.path.normpath(path) for seat in cell.seats for path in persona_files(seat)}
    rest = [
        path
        for path in sorted(cell.folder.iterdir())
        if os.path.normpath(path) not in claimed
        and path.name not in (*REHEARSAL_FOLDERS, *LITTER, "cellrun.kdl", ".git")
        and not path.name.upper().startswith("README")
        and not (personas and personas.issuperset(_files(str(path), True, ())))
    ]
    shared = {file.parent for file, _ in judge_scripts(cell) if not is_inside(file, cell.folder)}
    task_text = read_text(task, LARGEST_TASK) if task else ""
    supplied = (seat for seat in cell.seats if seat.is_short or seat.persona)
    told = [text for seat in supplied for text in (seat.command, supplied_text(seat))]
    return Digests(
        world=_digest(cell, [without_judges, task_text, *told], fixtures, follow=False),
        judges=_digest(cell, [judges], [*rest, *sorted(shared)], follow=True),
        probes=_digest(cell, [], [cell.folder / name for name in REHEARSAL_FOLDERS], follow=True),
    )


def content_digest(facts: object, folders: Iterable[Path]) -> str:
    """Of plain data, and of what the folders hold wherever they stand."""
    trees = [
        [(os.path.relpath(it, top), *describe(it, follow=False)) for it in _files(top, False, ())]
        for top in map(str, folders)
    ]
    return f"{ALGORITHM}:{hashlib.sha256(ascii([facts, trees]).encode()).hexdigest()}"


def file_digest(path: str | Path) -> str:
    digest = hashlib.new(ALGORITHM)
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 16):
            digest.update(block)
    return f"{ALGORITHM}:{digest.hexdigest()}"


def _split_declaration(cell: Cell) -> tuple[str, str]:
    text = read_text(cell.path, LARGEST_FILE)
    block = parse_kdl(text, cell.path).required("eval").optional("judges")
    if not block or not block.span:
        return text, text if block else ""
    start, end = block.span
    return text[:start] + text[end:], text[start:end]


def _digest(cell: Cell, texts: list[str], paths: Iterable[Path], *, follow: bool) -> str:
    inside = f"{cell.folder}/"

    def name_of(file: str) -> str:
        is_plain = file.startswith(inside) and ".." not in file
        return file[len(inside) :] if is_plain else os.path.relpath(file, cell.folder)

    entries = [
        (name_of(file), *describe(file, follow=follow))
        for path in paths
        for file in _files(str(path), follow, ())
    ]
    return f"{ALGORITHM}:{hashlib.sha256(ascii([texts, entries]).encode()).hexdigest()}"


def _files(path: str, follow: bool, above: tuple[str, ...]) -> Iterator[str]:
    if os.path.isdir(path) and (follow or not above or not os.path.islink(path)):
        if (real := os.path.realpath(path)) not in above:
            for child in sorted(set(os.listdir(path)).difference(LITTER)):
                yield from _files(f"{path}/{child}", follow, (*above, real))
    elif os.path.isfile(path) or os.path.islink(path):
        yield path


def describe(file: str, *, follow: bool) -> tuple[str, str]:
    if os.path.islink(file) and not (follow and os.path.isfile(file)):
        return "link", os.readlink(file)
    return "executable" if os.stat(file).st_mode & 0o100 else "file", file_digest(file)
