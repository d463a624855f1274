"""A private copy of all that a run reads from its corpus, which no edit or checkout can change.

Each file stands at its own absolute path below the snapshot's root, so that `../_shared` and links
lead where they do in the corpus.
"""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.canonical.members import TeamMember
from runner.cell.corpus import Corpus
from runner.cell.digests import LITTER
from runner.cell.grammar.protocol_rules import Reports
from runner.cell.load import judge_scripts, load_cell
from runner.cell.model import Cell
from runner.cell.persona import persona_files
from runner.cell.scan import Role, scan_cell
from runner.git.operator import source_state
from runner.util.errors import UserError
from runner.util.files import is_inside, read_or_empty
from runner.util.text import decode
from runner.world.copying import copy_world
from runner.world.scratch import Scratch

_TOP = Path("/")
_NEVER_COPIED = (".git", ".eval-runs")


@dataclass(frozen=True)
class Snapshot:
    """Every path but `root` is relative to it."""

    root: Path
    cell_file: Path
    policy_file: Path
    parts: tuple[Path, ...] = ()
    """The folders and files that were copied whole."""
    commit: str | None = None
    dirty: bool = True

    @classmethod
    def in_place(cls, cell: Cell, corpus: Corpus) -> Snapshot:
        """The corpus itself, for a look at it that leaves no evidence."""
        return cls(_TOP, _below(cell.path), _below(corpus.policy_file))

    def include(self, path: Path) -> Path:
        """Add a file if need be, and give its path as a request names it."""
        if path.is_relative_to(self.root):
            return path.relative_to(self.root)
        path = path.parent.resolve() / path.name
        if not (copy := self.root / _below(path)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copy(path, copy)
            except OSError as error:
                raise UserError(f"{path}: cannot be read: {error.strerror}") from error
        return _below(path)

    def origin(self, path: Path) -> Path:
        """Where a file of the snapshot was copied from."""
        return _TOP / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def load_cell(self, host: str | None = None, built: Sequence[TeamMember] | None = None) -> Cell:
        """An absolute path in the cell's file is made to mean the snapshot's copy too."""
        cell = load_cell(self.root / self.cell_file, host, built)

        def inside(path: Path) -> Path:
            return path if path.is_relative_to(self.root) else self.root / _below(path)

        if cell.kickoff and cell.kickoff.file:
            cell = replace(cell, kickoff=replace(cell.kickoff, file=inside(cell.kickoff.file)))
        return replace(cell, copies=tuple(replace(c, source=inside(c.source)) for c in cell.copies))

    def overlays(self) -> dict[Path, Path] | None:
        """Each part by the path that it can be mounted over. None if one would hide live files."""
        pairs = {_TOP / part: self.root / part for part in self.parts}
        for live, copy in pairs.items():
            hides = any((live / n).exists() and not (copy / n).exists() for n in _NEVER_COPIED)
            if hides or not live.exists() or live.is_dir() != copy.is_dir():
                return None
        return pairs

    def is_current(self) -> bool:
        """Whether the corpus still holds just what was copied."""
        pending = list(self.parts)
        for path in pending:
            copy, live = self.root / path, _TOP / path
            if copy.is_symlink():
                same = self.origin(copy.resolve()) == live.resolve()
            elif copy.is_dir() and live.is_dir():
                names = {*os.listdir(copy), *os.listdir(live)} - {*LITTER, *_NEVER_COPIED}
                pending += [path / name for name in names]
                continue
            else:
                same = copy.is_file() and live.is_file() and filecmp.cmp(copy, live)
            if not same:
                return False
        return True

    def link_the_rest(self) -> None:
        """Surround the parts with links to all that stands beside their originals."""
        pending = [Path()] if self.parts else []
        for folder in pending:
            with contextlib.suppress(OSError):
                for name in _NEVER_COPIED if folder in self.parts else os.listdir(_TOP / folder):
                    live, copy = _TOP / folder / name, self.root / folder / name
                    if not os.path.lexists(copy) and os.path.lexists(live):
                        copy.symlink_to(live)
                    elif copy.is_dir() and not copy.is_symlink() and folder not in self.parts:
                        pending.append(folder / name)

    @contextlib.contextmanager
    def naming_originals(self) -> Iterator[None]:
        """Make an error name the file that the user can edit."""
        try:
            yield
        except UserError as error:
            prefix = str(self.root).rstrip("/")
            if not prefix or prefix not in str(error):
                raise
            raise UserError(str(error).replace(prefix, "")) from error


@contextlib.contextmanager
def take_snapshot(cell: Cell, corpus: Corpus) -> Iterator[Snapshot]:
    """It lasts until the block ends. After `kill -9`, the next run removes it."""
    holder = Scratch.create()
    try:
        copier = _Copier(holder.root / "snapshot", cell)
        for path in _named_paths(cell):
            copier.add(path)
        commit, dirty = source_state(cell.folder)
        whole = Snapshot.in_place(cell, corpus)
        snapshot = replace(whole, root=copier.root, parts=copier.parts, commit=commit, dirty=dirty)
        if corpus.policy_file.exists():
            snapshot.include(corpus.policy_file)
        with snapshot.naming_originals():
            yield snapshot
    finally:
        with contextlib.suppress(OSError):
            holder.release()


def _named_paths(cell: Cell) -> Iterator[Path]:
    if varied := cell.varied:
        yield from _named_paths(varied.written)
        yield from [varied.rehearsal.source] if varied.rehearsal else []
    yield from (path for seat in cell.seats for path in persona_files(seat))
    yield from (cell.folder, *(copy.source for copy in cell.copies))
    yield from [cell.kickoff.file] if cell.kickoff and cell.kickoff.file else []
    yield from (rule.schema for rule in cell.rules() if isinstance(rule, Reports) and rule.schema)
    programs = [script for script, _ in judge_scripts(cell)]
    yield from (program.parent for program in programs)
    judging = scan_cell(cell).of(Role.JUDGE).scripts
    yield from (script.path for script in judging)
    text = "\n".join(script.text for script in judging)
    text += "\n".join(decode(read_or_empty(each.resolve(), 1 << 20)) for each in programs)
    shared = {cell.folder / ".." / name for name in re.findall(r"\b_[\w-]+", text)}
    data = {cell.folder / path for path in re.findall(r"(?:\.\./)+[\w./-]+", text)}
    yield from sorted([*filter(os.path.exists, shared), *filter(os.path.isfile, data)])


class _Copier:
    def __init__(self, root: Path, cell: Cell) -> None:
        self.root = root
        self._real: list[Path] = []
        is_fixture = any(is_inside(cell.path, copy.source) for copy in cell.copies)
        self._history = None if is_fixture else cell.folder.resolve() / ".git"

    @property
    def parts(self) -> tuple[Path, ...]:
        return tuple(_below(path) for path in self._real)

    def add(self, path: Path) -> None:
        """Copy what `path` leads to, with the links that it passes through."""
        here = _TOP
        for name in path.parts[1:]:
            here = here.parent if name == ".." else here / name
            here = self._link(here) if here.is_symlink() else here
            folder = here if here.is_dir() else here.parent
            (self.root / _below(folder)).mkdir(parents=True, exist_ok=True)
        if not any(here.is_relative_to(part) for part in self._real):
            self._real.append(here)
            self._copy(here)

    def _copy(self, part: Path) -> None:
        outside = []
        left_out = {str(path) for path in (*self._real, self._history, self.root.parent)}

        def skip(entry: os.DirEntry[str]) -> bool:
            link = Path(entry) if entry.is_symlink() and os.path.exists(entry) else None
            if link and (link.readlink().is_absolute() or not is_inside(link, part)):
                outside.append(self._link(link))
                return True
            return entry.name in LITTER or entry.path in left_out

        if missed := copy_world(part, self.root / _below(part), skip):
            raise UserError(f"{part / missed[0]}: cannot be read")
        for target in outside:
            self.add(target)

    def _link(self, link: Path) -> Path:
        target, copy = link.resolve(), self.root / _below(link)
        if not copy.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(os.path.relpath(target, link.parent))
        return target


def _below(path: Path) -> Path:
    return path.absolute().relative_to(_TOP)
