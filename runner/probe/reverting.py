"""Mutants that take back one file, or one hunk of it, in the commits too."""

import difflib
import filecmp
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.model import RUNNER_FOLDERS
from runner.probe.history import (
    Checkout,
    TeamHistory,
    ask,
    entry_at,
    read_blob,
    tree_with,
    write_object,
)
from runner.probe.likeness import LARGEST_TEXT, entries
from runner.util.files import remove_tree

LONGEST_SPLIT = 5000
"""A file with more lines is reverted whole: finding hunks takes quadratic time at worst."""

_LINK, _PLAIN, _EXECUTABLE = "120000", "100644", "100755"


@dataclass(frozen=True)
class Content:
    mode: str
    data: bytes

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK

    @property
    def lines(self) -> list[bytes] | None:
        """None for what is not a small text."""
        if len(self.data) > LARGEST_TEXT or b"\0" in self.data:
            return None
        lines = self.data.splitlines(keepends=True)
        return lines if len(lines) <= LONGEST_SPLIT else None


@dataclass(frozen=True)
class Hunk:
    """One change with the lines around it."""

    offset: int
    new: bytes
    old: bytes

    def taken_from(self, data: bytes) -> bytes:
        """In another version of the file, it may stand elsewhere or nowhere."""
        at = self.offset if data.startswith(self.new, self.offset) else data.find(self.new)
        return data if at < 0 else data[:at] + self.old + data[at + len(self.new) :]


@dataclass(frozen=True)
class Revert:
    name: str
    history: TeamHistory
    path: Path
    original: Path
    """Its place in the copy of the world that the team found."""
    shown: str
    hunk: Hunk | None = None

    def apply(self, _: Path) -> tuple[str, dict[str, str]]:
        found, now = content_at(self.original), content_at(self.path)
        wanted = self.undone(found, now)
        checkout, renamed = self.history.around(self.path), {}
        if checkout:
            renamed = self._in_git(checkout, found, now)
        else:
            _write(self.path, wanted)
        return _diff(self.shown, now, wanted), renamed

    def undone(self, found: Content | None, made: Content | None) -> Content | None:
        """What replaces one version that the team made, given the one that it found."""
        if not self.hunk:
            return found
        return made and Content(made.mode, self.hunk.taken_from(made.data))

    def _in_git(self, home: Checkout, found: Content | None, now: Content | None) -> dict[str, str]:
        name, family = str(self.path.relative_to(home.folder)), self.history.family(home.repository)
        untouched = entry_at(home.repository, home.base, name)
        # The file that the team found may hold work that nobody had committed.
        committed = _stored(home.repository, untouched) or found

        def edit(repository: Path, commit: str, header: str) -> str:
            if (entry := entry_at(repository, commit, name)) == untouched:
                return header
            wanted = self.undone(committed, _stored(repository, entry))
            tree = tree_with(repository, commit, name, _entry(repository, wanted))
            return re.sub(r"^tree \w+", f"tree {tree}", header)

        renamed = self.history.rewrite(family, edit)
        for checkout in self.history.checkouts_of(family):
            file = checkout.folder / name
            held = content_at(file)
            if held == now or checkout.head in renamed:
                _write(file, self.undone(found, held))
                ask(checkout.folder, "reset", "-q", "--", name)
        return renamed


def reverts(
    world: Path, start: Path, history: TeamHistory, mail: Sequence[Path]
) -> Iterator[Revert]:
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
        whole = Revert(f"revert {name}", history, path, original, str(name))
        yield whole
        small = is_small_file(path) and is_small_file(original)
        hunks = _hunks(content_at(original), content_at(path)) if small else []
        for number, hunk in enumerate(hunks if len(hunks) > 1 else (), 1):
            yield replace(whole, name=f"{whole.name} hunk {number}", hunk=hunk)


def _unpack_if_new(checkout: Checkout, original: Path) -> None:
    """For a clone that the team made, what it found is the commit that it cloned."""
    if checkout.base and not (original / ".git").exists():
        index = ask(checkout.folder, "write-tree")
        ask(checkout.folder, "read-tree", checkout.base)
        ask(checkout.folder, "checkout-index", "-af", f"--prefix={original}/")
        ask(checkout.folder, "read-tree", index)


def _files(world: Path) -> set[Path]:
    found = (path for path in entries(world, RUNNER_FOLDERS) if path.name != ".git")
    return {path.relative_to(world) for path in found if _mode(path)}


def is_small_file(path: Path) -> bool:
    return _mode(path) in (_PLAIN, _EXECUTABLE) and path.stat().st_size <= LARGEST_TEXT


def _mode(path: Path) -> str | None:
    """What lies behind a link to a folder is not the world's, and so is not there."""
    if os.path.realpath(path.parent) != str(path.parent):
        return None
    if path.is_symlink():
        return _LINK
    if not path.is_file():
        return None
    return _EXECUTABLE if path.stat().st_mode & 0o100 else _PLAIN


def _same(one: Path, other: Path) -> bool:
    if (mode := _mode(one)) != _mode(other):
        return False
    if mode == _LINK:
        return one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def content_at(path: Path) -> Content | None:
    if (mode := _mode(path)) is None:
        return None
    return Content(mode, os.fsencode(path.readlink()) if mode == _LINK else path.read_bytes())


def _stored(repository: Path, entry: tuple[str, str] | None) -> Content | None:
    """None for a folder or a submodule too."""
    if entry is None or entry[0] not in (_LINK, _PLAIN, _EXECUTABLE):
        return None
    return Content(entry[0], read_blob(repository, entry[1]))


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
    if content.is_link:
        path.symlink_to(os.fsdecode(content.data))
    else:
        path.write_bytes(content.data)
        path.chmod(int(content.mode, 8) & 0o777)


def _hunks(before: Content | None, after: Content | None) -> list[Hunk]:
    old, new = (content.lines if content else None for content in (before, after))
    if old is None or new is None:
        return []
    offsets = [0, *itertools.accumulate(map(len, new))]
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes():
        (_, old_start, _, start, _), (_, _, old_end, _, end) = group[0], group[-1]
        texts = b"".join(new[start:end]), b"".join(old[old_start:old_end])
        hunks.append(Hunk(offsets[start], *texts))
    return hunks


def _diff(name: str, now: Content | None, wanted: Content | None) -> str:
    old, new = (content.lines if content else [] for content in (now, wanted))
    header = [f"--- {name if now else '/dev/null'}", f"+++ {name if wanted else '/dev/null'}"]
    if now and wanted and now.mode != wanted.mode:
        header.append(f"mode {now.mode} becomes {wanted.mode}")
    if old is None or new is None:
        return "\n".join([*header, "(binary, or too long to show)"])
    changes = list(difflib.diff_bytes(difflib.unified_diff, old, new))[2:]
    return "\n".join([*header, *(os.fsdecode(line).rstrip("\r\n") for line in changes)])
