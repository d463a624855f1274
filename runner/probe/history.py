"""The commits that a rehearsal made, and making them again with one thing changed.

A rehearsal is the cell author's own script, so git may read its repositories outside any mask.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.probe.snapshot import entries, is_git_folder
from runner.system.errors import UserError
from runner.system.git import git

Edit = Callable[[Path, str, str], str]
"""From a git folder, a commit's id and its header to the header that it should have."""

_NOTHING_OF_THE_OPERATORS = (
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
    *("-c", "core.excludesFile=/dev/null", "-c", "core.autocrlf=false", "--literal-pathspecs"),
)


@dataclass(frozen=True)
class Checkout:
    folder: Path
    repository: Path
    """The git folder, which a linked worktree shares."""
    base: str | None
    """The last commit below HEAD that the team did not make."""
    head: str | None


@dataclass(frozen=True)
class History:
    made: Mapping[Path, tuple[str, ...]]
    """For each git folder, the team's commits, parents first."""
    checkouts: tuple[Checkout, ...]

    def family(self, repository: Path) -> tuple[Path, ...]:
        """It, and the clones and remotes that hold some of the same work."""
        own = set(self.made[repository])
        return tuple(r for r, made in self.made.items() if r == repository or own & set(made))

    def checkouts_of(self, family: Sequence[Path]) -> list[Checkout]:
        return [each for each in self.checkouts if each.repository in family]

    def around(self, path: Path) -> Checkout | None:
        holding = [each for each in self.checkouts if path.is_relative_to(each.folder)]
        return max(holding, key=lambda each: len(each.folder.parts), default=None)

    def rewrite(self, family: Sequence[Path], edit: Edit) -> dict[str, str]:
        """Make the team's commits again, and move every ref. Gives each new id by the old one."""
        renamed: dict[str, str] = {}
        for repository in family:
            for commit in self.made[repository]:
                header, _, text = ask(repository, "cat-file", "commit", commit).partition("\n\n")
                header = _pointing_at(renamed, edit(repository, commit, header))
                body = f"{header}\n\n{text}\n" if text else f"{header}\n"
                renamed[commit] = write_object(repository, "commit", os.fsencode(body))
            _move_refs(repository, renamed)
        for checkout in self.checkouts_of(family):
            if checkout.head in renamed:
                ask(checkout.folder, "update-ref", "HEAD", renamed[checkout.head])
        return {old: new for old, new in renamed.items() if old != new}


def read_history(world: Path, start: Path) -> History:
    """`start` is a copy of the world as the team found it."""
    old = {commit for each in _repositories(start) for commit in _commits(each)}
    made = {
        each: tuple(commit for commit in _commits(each) if commit not in old)
        for each in _repositories(world)
    }
    checkouts = []
    for folder in (path.parent for path in entries(world) if path.name == ".git"):
        common = git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
        if common and Path(common) in made:
            line = (git(folder, "rev-list", "--first-parent", "HEAD", "--") or "").split()
            base = next((commit for commit in line if commit in old), None)
            checkouts.append(Checkout(folder, Path(common), base, line[0] if line else None))
    return History(made, tuple(checkouts))


def ask(folder: Path, *args: str) -> str:
    """`folder` is a checkout or a git folder."""
    where = ("--git-dir=.",) if is_git_folder(folder) else ()
    if (said := git(folder, *where, *_NOTHING_OF_THE_OPERATORS, *args)) is None:
        raise UserError(f"`git {args[0]}` failed in {folder}")
    return said


def write_object(repository: Path, kind: str, content: bytes) -> str:
    with _borrowed(repository / "cellrun-object") as file:
        file.write_bytes(content)
        return ask(repository, "hash-object", "-w", "--no-filters", "-t", kind, file.name)


def read_blob(repository: Path, blob: str) -> bytes:
    """Through a file, as `git` would drop a last line break."""
    file = repository / ask(repository, "unpack-file", blob)
    try:
        return file.read_bytes()
    finally:
        file.unlink()


def entry_at(repository: Path, commit: str | None, name: str) -> tuple[str, str] | None:
    """The mode and the object that a commit has at a path."""
    fields = ask(repository, "ls-tree", commit, "--", name).split() if commit else []
    return (fields[0], fields[2]) if fields else None


def tree_with(repository: Path, commit: str, name: str, entry: tuple[str, str] | None) -> str:
    """A commit's tree, with one path replaced or removed."""
    with _borrowed(repository / "index"):
        ask(repository, "read-tree", commit)
        if entry:
            ask(repository, "update-index", "--add", "--replace", "--cacheinfo", *entry, name)
        else:
            ask(repository, "--work-tree=.", "update-index", "--force-remove", "--", name)
        return ask(repository, "write-tree")


def _repositories(world: Path) -> list[Path]:
    return [path for path in entries(world) if not path.is_symlink() and is_git_folder(path)]


def _commits(repository: Path) -> list[str]:
    said = git(repository, "--git-dir=.", "rev-list", "--all", "--topo-order", "--reverse")
    return (said or "").split()


def _pointing_at(renamed: Mapping[str, str], header: str) -> str:
    return re.sub(
        r"(?m)^(parent|object) (\w+)$", lambda m: f"{m[1]} {renamed.get(m[2], m[2])}", header
    )


def _move_refs(repository: Path, renamed: Mapping[str, str]) -> None:
    listing = ask(repository, "for-each-ref", "--format=%(objectname) %(refname) %(*objectname)")
    for target, ref, tagged in (line.split(" ") for line in listing.split("\n") if line):
        if tagged in renamed:
            tag = _pointing_at(renamed, ask(repository, "cat-file", "tag", target))
            ask(
                repository,
                "update-ref",
                ref,
                write_object(repository, "tag", os.fsencode(f"{tag}\n")),
            )
        elif target in renamed:
            ask(repository, "update-ref", ref, renamed[target])


@contextlib.contextmanager
def _borrowed(path: Path) -> Iterator[Path]:
    """A name that is free inside, and as it was afterwards."""
    aside = path.with_name(f"{path.name}.aside")
    if path.exists():
        path.rename(aside)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        if aside.exists():
            aside.rename(path)
