"""What a team did to the files of its world, and when, read from a stored run."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.authoring.stored_git import Store, find_stores, uncommitted
from runner.cell.digests import LITTER
from runner.cell.model import RUNNER_FOLDERS
from runner.git.command import GitError
from runner.git.repository import Repository
from runner.git.untrusted import safe_view
from runner.util.errors import UserError
from runner.util.trees import plain_files

MOST_COMMITS = 1000
LARGEST_FILE = 16 << 20

_PARTS_OF_A_BOX = ("inbox", "archive", "status")
_LOG_FIELDS = ("%H", "%T", "%P", "%ct", "%an", "%ae", "%cn", "%ce", "%B")


@dataclass(frozen=True)
class Person:
    name: str
    email: str


@dataclass(frozen=True)
class TeamCommit:
    at: float
    place: str
    """Where it was made, below the world."""
    id: str
    parents: tuple[str, ...]
    author: Person
    committer: Person
    message: str
    patch: bytes


@dataclass(frozen=True)
class Move:
    """A ref comes to name one of the team's commits."""

    at: float
    place: str
    ref: str
    commit: str
    checked_out: bool


@dataclass(frozen=True)
class Written:
    """A file that no commit holds."""

    at: float
    place: str
    source: Path


@dataclass(frozen=True)
class Window:
    """When the team was at work, in Unix seconds."""

    start: float
    end: float

    def __contains__(self, moment: float | None) -> bool:
        return moment is not None and self.start <= moment <= self.end


@dataclass
class TeamChanges:
    commits: dict[str, TeamCommit] = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    written: list[Written] = field(default_factory=list)
    trees: dict[str, str] = field(default_factory=dict)
    """The tree of every commit, the team's or not."""
    gaps: list[str] = field(default_factory=list)


def read_changes(world: Path, catalog: str, window: Window) -> TeamChanges:
    changes, stores = TeamChanges(), find_stores(world, catalog)
    dirty: set[str] = set()
    for store in stores:
        # `git init` and `git clone` write this file, and nothing later does.
        if store.written_at("description") in window:
            changes.gaps.append(f"the repository {store.path}, which the team made")
            continue
        try:
            with safe_view(store.original) as repository:
                _read_store(store, repository, window, changes)
                dirty.update(*(uncommitted(repository, each, world) for each in store.checkouts))
        except GitError:
            changes.gaps.append(f"the repository {store.path}, which git cannot read")
    for file in plain_files(world):
        path, status = file.relative_to(world), file.lstat()
        if status.st_mtime in window and _is_work(path, world, stores, dirty):
            if status.st_size > LARGEST_FILE:
                changes.gaps.append(f"{path}, which is over {LARGEST_FILE >> 20} MiB")
            else:
                changes.written.append(Written(status.st_mtime, str(path), file))
    return changes


def _read_store(store: Store, repository: Repository, window: Window, changes: TeamChanges) -> None:
    tips = _tips(store, repository)
    rows = {row[0]: row for row in _log(repository, tips)}
    changes.trees |= {commit: row[1] for commit, row in rows.items()}
    made: dict[str, float] = {}
    for commit, (_, _, parents, date, *_) in rows.items():
        # The object's file has a finer time than the commit's date, which the team can also set.
        at = store.written_at(f"objects/{commit[:2]}/{commit[2:]}") or 0.0
        if (at := at if at in window else float(date or 0)) in window:
            made[commit] = max([at, *(made.get(parent, 0) for parent in parents.split())])
    if len(made) > MOST_COMMITS:
        raise UserError(f"{store.path} has more than {MOST_COMMITS:,} new commits to replay")
    homes: dict[str, str] = {}
    for (place, ref), (tip, checked_out) in tips.items():
        if tip in homes:
            moved_at = max(store.written_at(ref) or 0, made[tip])
            changes.moves.append(Move(moved_at, place, ref, tip, checked_out))
        chain, commit = [], tip
        while commit in made and commit not in homes:
            homes[commit] = place
            chain.append(Move(made[commit], place, ref, commit, checked_out))
            commit = rows[commit][2].partition(" ")[0]
        changes.moves += reversed(chain)
    for commit, at in made.items():
        # Of the repositories that have a commit, it was made in the one that had it first.
        if commit not in changes.commits or at < changes.commits[commit].at:
            place = homes.get(commit, store.path)
            changes.commits[commit] = _commit(repository, rows[commit], at, place)


def _tips(store: Store, repository: Repository) -> dict[tuple[str, str], tuple[str, bool]]:
    """For each place and ref, its commit and whether it is checked out. Those come first."""
    pattern = "--format=%(refname) %(objectname) %(*objectname) %(symref)"
    rows = [row.split(" ") for row in repository.lines("for-each-ref", pattern)]
    refs = {
        name: peeled or tip
        for name, tip, peeled, alias in rows
        if not alias and name.startswith(("refs/heads/", "refs/tags/", "refs/remotes/"))
    }
    tips = {}
    for checkout in store.checkouts:
        if checkout.head in refs:
            tips[checkout.path, checkout.head] = refs.pop(checkout.head), True
        elif checkout.head.isalnum():
            tips[checkout.path, "HEAD"] = checkout.head, True
    return tips | {(store.path, name): (tip, False) for name, tip in refs.items()}


def _log(
    repository: Repository, tips: Mapping[tuple[str, str], tuple[str, bool]]
) -> Iterator[list[str]]:
    """Parents first."""
    if not tips:
        return
    flags = ("-z", "--topo-order", "--reverse", "--stdin", f"--format={'%n'.join(_LOG_FIELDS)}")
    given = "".join(f"{tip}\n" for tip, _ in tips.values()).encode(errors="replace")
    for entry in os.fsdecode(repository.run("log", *flags, given=given)).split("\0")[:-1]:
        yield entry.split("\n", len(_LOG_FIELDS) - 1)


def _commit(repository: Repository, row: list[str], at: float, place: str) -> TeamCommit:
    commit, _, parents, _, author, author_email, committer, committer_email, message = row
    ends = (*parents.split()[:1], commit)
    return TeamCommit(
        at=at,
        place=place,
        id=commit,
        parents=tuple(parents.split()),
        author=Person(author, author_email),
        committer=Person(committer, committer_email),
        message=message,
        patch=repository.run("diff-tree", "--patch", "--binary", "--root", "--no-commit-id", *ends),
    )


def _is_work(path: Path, world: Path, stores: list[Store], dirty: set[str]) -> bool:
    top, below, *_ = *path.parts, ""
    in_a_box = below in _PARTS_OF_A_BOX and (world / top / "inbox").is_dir()
    if top in RUNNER_FOLDERS or in_a_box or set(path.parts) & set(LITTER):
        return False
    if path.name == ".git" or any((world / path).is_relative_to(each.original) for each in stores):
        return False
    checkouts = (checkout for store in stores for checkout in store.checkouts)
    return str(path) in dirty or not any(path.is_relative_to(each.path) for each in checkouts)
