"""The commits that a rehearsal made, and making them again with one thing changed.

A rehearsal is the cell author's own script, so git may read its repositories outside any sandbox.
"""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.git.repository import Repository, is_git_folder
from runner.probe.likeness import entries

Edit = Callable[[Path, str, str], str]
"""From a git folder, a commit's id and its header to the header that it should have."""


@dataclass(frozen=True)
class Checkout:
    folder: Path
    repository: Path
    """The git folder, which a linked worktree shares."""
    base: str | None
    """The last commit below HEAD that the team did not make."""
    head: str | None


@dataclass(frozen=True)
class TeamHistory:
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


def read_history(world: Path, start: Path) -> TeamHistory:
    """`start` is a copy of the world as the team found it."""
    old = {commit for each in _repositories(start) for commit in _commits(each)}
    made = {
        each: tuple(commit for commit in _commits(each) if commit not in old)
        for each in _repositories(world)
    }
    checkouts = []
    for folder in (path.parent for path in entries(world) if path.name == ".git"):
        repository = Repository.at(folder)
        common = repository.maybe("rev-parse", "--path-format=absolute", "--git-common-dir")
        if common and Path(common) in made:
            line = (repository.maybe("rev-list", "--first-parent", "HEAD", "--") or "").split()
            base = next((commit for commit in line if commit in old), None)
            checkouts.append(Checkout(folder, Path(common), base, line[0] if line else None))
    return TeamHistory(made, tuple(checkouts))


def ask(folder: Path, *args: str, **options: Any) -> str:
    """`folder` is a checkout or a git folder."""
    return Repository.at(folder).text("--literal-pathspecs", *args, **options)


def write_object(repository: Path, kind: str, content: bytes) -> str:
    return ask(repository, "hash-object", "-w", "--stdin", "-t", kind, given=content)


def read_blob(repository: Path, blob: str) -> bytes:
    return Repository(repository).run("cat-file", "blob", blob)


def entry_at(repository: Path, commit: str | None, name: str) -> tuple[str, str] | None:
    """The mode and the object that a commit has at a path."""
    fields = ask(repository, "ls-tree", commit, "--", name).split() if commit else []
    return (fields[0], fields[2]) if fields else None


def tree_with(repository: Path, commit: str, name: str, entry: tuple[str, str] | None) -> str:
    """A commit's tree, with one path replaced or removed."""
    change = ("--add", "--replace", "--cacheinfo", *entry) if entry else ("--force-remove", "--")
    with tempfile.TemporaryDirectory(prefix="cellrun-git-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        ask(repository, "read-tree", commit, env=env)
        ask(repository, "--work-tree=.", "update-index", *change, name, env=env)
        return ask(repository, "write-tree", env=env)


def _repositories(world: Path) -> list[Path]:
    return [path for path in entries(world) if not path.is_symlink() and is_git_folder(path)]


def _commits(repository: Path) -> list[str]:
    said = Repository(repository).maybe("rev-list", "--all", "--topo-order", "--reverse")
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
            remade = write_object(repository, "tag", os.fsencode(f"{tag}\n"))
            ask(repository, "update-ref", ref, remade)
        elif target in renamed:
            ask(repository, "update-ref", ref, renamed[target])
