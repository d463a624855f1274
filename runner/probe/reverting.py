"""Mutants that take back one file, or one hunk of it, in the commits too."""

from __future__ import annotations

import difflib
import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.probe.history import Checkout, History, ask, entry_at, tree_with, write_object
from runner.probe.snapshot import LARGEST_TEXT, entries
from runner.system.files import remove_tree

LONGEST_SPLIT = 5000
"""A file with more lines is reverted whole: finding hunks takes quadratic time at worst."""

_RUNNERS_OWN = ("pty", "logs", "state", ".runs")
_LINK, _PLAIN, _EXECUTABLE = "120000", "100644", "100755"


@dataclass(frozen=True)
class Content:
    mode: str
    data: bytes

    @property
    def lines(self) -> list[str] | None:
        """None for what is not a small text."""
        if len(self.data) > LARGEST_TEXT or b"\0" in self.data:
            return None
        lines = self.data.splitlines(keepends=True)
        return list(map(os.fsdecode, lines)) if len(lines) <= LONGEST_SPLIT else None


@dataclass(frozen=True)
class Revert:
    history: History
    path: Path
    original: Path
    """Its place in the copy of the world that the team found."""
    shown: str
    hunk: int | None = None

    @property
    def name(self) -> str:
        return f"revert {self.shown}" + ("" if self.hunk is None else f" hunk {self.hunk + 1}")

    def apply(self, _: Path) -> tuple[str, dict[str, str]]:
        now, wanted = _content(self.path), _content(self.original)
        if self.hunk is not None and now:
            wanted = Content(now.mode, _without(_hunks(wanted, now)[self.hunk], now))
        checkout, renamed = self.history.around(self.path), {}
        if checkout:
            renamed = self._in_git(checkout, now, wanted)
        else:
            _write(self.path, wanted)
        return _diff(self.shown, now, wanted), renamed

    def _in_git(
        self, home: Checkout, now: Content | None, wanted: Content | None
    ) -> dict[str, str]:
        name, family = str(self.path.relative_to(home.folder)), self.history.family(home.repository)
        untouched = entry_at(home.repository, home.base, name)
        final = _entry(home.repository, now)

        def edit(repository: Path, commit: str, header: str) -> str:
            entry = entry_at(repository, commit, name)
            if entry == untouched or (self.hunk is not None and entry != final):
                return header
            tree = tree_with(repository, commit, name, _entry(repository, wanted))
            return re.sub(r"^tree \w+", f"tree {tree}", header)

        renamed = self.history.rewrite(family, edit)
        for checkout in self.history.checkouts_of(family):
            rewritten = checkout.head in renamed and self.hunk is None
            if rewritten or _content(checkout.folder / name) == now:
                _write(checkout.folder / name, wanted)
                ask(checkout.folder, "reset", "-q", "--", name)
        return renamed


def reverts(world: Path, start: Path, history: History, mail: Sequence[Path]) -> Iterator[Revert]:
    """What git ignores is no work, and a change that several clones share counts once."""
    skipped = set(mail)
    for checkout in history.checkouts:
        _unpack_if_new(checkout, start / checkout.folder.relative_to(world))
        ignored = ask(checkout.folder, "ls-files", "-zoi", "--exclude-standard", "--directory")
        skipped |= {checkout.folder / name for name in ignored.split("\0") if name}
    seen = set()
    for name in sorted(_files(world) | _files(start)):
        path, original = world / name, start / name
        if not skipped.isdisjoint((path, *path.parents)) or _same(path, original):
            continue
        if home := history.around(path):
            key = (history.family(home.repository), path.relative_to(home.folder))
            if key in seen:
                continue
            seen.add(key)
        yield Revert(history, path, original, str(name))
        small = all(p.is_file() and p.stat().st_size <= LARGEST_TEXT for p in (path, original))
        hunks = len(_hunks(_content(original), _content(path))) if small else 0
        if hunks > 1:
            yield from (Revert(history, path, original, str(name), n) for n in range(hunks))


def _unpack_if_new(checkout: Checkout, original: Path) -> None:
    """For a clone that the team made, what it found is the commit that it cloned."""
    if checkout.base and not (original / ".git").exists():
        index = ask(checkout.folder, "write-tree")
        ask(checkout.folder, "read-tree", checkout.base)
        ask(checkout.folder, "checkout-index", "-af", f"--prefix={original}/")
        ask(checkout.folder, "read-tree", index)


def _files(world: Path) -> set[Path]:
    found = (path for path in entries(world, _RUNNERS_OWN) if path.name != ".git")
    return {path.relative_to(world) for path in found if _mode(path)}


def _mode(path: Path) -> str | None:
    if path.is_symlink():
        return _LINK
    if not path.is_file():
        return None
    return _EXECUTABLE if path.stat().st_mode & 0o100 else _PLAIN


def _same(one: Path, other: Path) -> bool:
    if _mode(one) != _mode(other):
        return False
    if one.is_symlink():
        return one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def _content(path: Path) -> Content | None:
    if (mode := _mode(path)) is None:
        return None
    return Content(mode, os.fsencode(path.readlink()) if mode == _LINK else path.read_bytes())


def _entry(repository: Path, content: Content | None) -> tuple[str, str] | None:
    return (content.mode, write_object(repository, "blob", content.data)) if content else None


def _write(path: Path, content: Content | None) -> None:
    if content is None and _mode(path) is None:
        return
    # A folder may have become a file or a link, and nothing is written through a link.
    if blocker := next((parent for parent in reversed(path.parents) if _mode(parent)), None):
        blocker.unlink()
    remove_tree(path)
    if content is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.mode == _LINK:
        path.symlink_to(os.fsdecode(content.data))
    else:
        path.write_bytes(content.data)
        path.chmod(int(content.mode, 8) & 0o777)


def _hunks(before: Content | None, after: Content | None) -> list[tuple[slice, list[str]]]:
    """The lines of `after` that each hunk covers, and what stood there."""
    old, new = (content.lines if content else None for content in (before, after))
    if old is None or new is None:
        return []
    groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()
    return [(slice(g[0][3], g[-1][4]), old[g[0][1] : g[-1][2]]) for g in groups]


def _without(hunk: tuple[slice, list[str]], content: Content) -> bytes:
    lines = content.lines or []
    lines[hunk[0]] = hunk[1]
    return os.fsencode("".join(lines))


def _diff(name: str, now: Content | None, wanted: Content | None) -> str:
    old, new = (content.lines if content else [] for content in (now, wanted))
    header = [f"--- {name if now else '/dev/null'}", f"+++ {name if wanted else '/dev/null'}"]
    if now and wanted and now.mode != wanted.mode:
        header.append(f"mode {now.mode} becomes {wanted.mode}")
    if old is None or new is None:
        return "\n".join([*header, "(binary, or too long to show)"])
    changes = list(difflib.unified_diff(old, new))[2:]
    return "\n".join([*header, *(line.rstrip("\r\n") for line in changes)])
