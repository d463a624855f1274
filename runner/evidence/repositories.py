"""Each repository of a world: where the team found it, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.evidence.folder import RunFolder
from runner.util import codec
from runner.util.files import write_atomic

SCHEMA = 1
_WHAT = "a record of repositories"


@dataclass(frozen=True)
class Start:
    """A repository as the steps left it."""

    path: str
    head: str | None = None
    refs: Mapping[str, str] = field(default_factory=dict)
    excluded: str = ""
    """Its info/exclude. What the team adds there later hides nothing."""
    uncommitted: str = ""
    """A patch from `head` to the files."""
    pushes: int = 0
    problem: str | None = None
    ignores: Mapping[str, str] | None = None
    """The text of each .gitignore. None where the later ones must do."""


@dataclass(frozen=True)
class Commit:
    id: str
    author: str
    committer: str
    subject: str
    paths: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """The kind and the file of each, and never its value."""


@dataclass(frozen=True)
class RepositoryChanges:
    path: str
    """From the catalog."""
    commits: tuple[Commit, ...] = ()
    """The new ones on any branch, oldest first."""
    changed: tuple[str, ...] = ()
    """The files that differ from the start, committed or not."""
    uncommitted: tuple[str, ...] = ()
    """Those of them that differ from HEAD too."""
    diff: str = ""
    tags: tuple[str, ...] = ()
    pushed: tuple[str, ...] = ()
    overwritten: tuple[str, ...] = ()
    """Files that have lost lines which were uncommitted at the start."""
    rewritten: bool = False
    """The commit that it started at is no longer in its history."""
    problem: str | None = None
    """Why it could not be read."""
    damaged: bool = False
    """It was sound at the start, and git cannot read it now."""
    unread: tuple[str, ...] = ()
    """What the team left in it that could not be read, each with the cause."""
    start_unknown: bool = False
    """It could not be read even before the team began."""

    @property
    def touched(self) -> list[str]:
        return sorted({*self.changed, *(path for each in self.commits for path in each.paths)})


@dataclass(frozen=True)
class Starts:
    repositories: tuple[Start, ...]
    schema: int = SCHEMA


@dataclass(frozen=True)
class Repositories:
    repositories: tuple[RepositoryChanges, ...]
    schema: int = SCHEMA


def start_file(folder: RunFolder) -> Path:
    return folder.path / "start.json"


def read_starts(path: Path) -> tuple[Start, ...]:
    return codec.read(Starts, path, _WHAT, SCHEMA).repositories


def read_repositories(folder: RunFolder) -> tuple[RepositoryChanges, ...]:
    path = folder.path / "repositories.json"
    return codec.read(Repositories, path, _WHAT, SCHEMA).repositories if path.exists() else ()


def write_repositories(folder: RunFolder, found: Repositories) -> None:
    codec.write(folder.path / "repositories.json", found)
    for repository in found.repositories:
        name = "_catalog" if repository.path == "." else repository.path
        # A name of the team's choosing may be too long, or clash. repositories.json has it all.
        try:
            path = folder.path / "diffs" / f"{name}.diff"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, repository.diff.encode(errors="replace"))
        except (OSError, RecursionError):
            continue
