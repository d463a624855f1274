"""Reading a fixture's repository without obeying its configuration, which can run commands."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.git.command import GitError
from runner.git.repository import Repository, copy_index, is_git_folder
from runner.git.untrusted import safe_view, small_text
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError

LARGEST_OBJECT = 256 << 20


@dataclass(frozen=True)
class FixtureHistory:
    kinds: Mapping[str, str]
    """Every object, reachable or not."""
    reachable: Mapping[str, str]
    """The objects that a ref leads to, each with a path that it was committed under."""


def git_folders(files: Iterable[Path]) -> list[Path]:
    return sorted(p.parent for p in files if p.name == "HEAD" and is_git_folder(p.parent))


def blob_ids(path: Path) -> list[str]:
    """The id that a file's bytes would have in a repository of each object format."""
    data = path.read_bytes()
    blob = b"blob %d\0%s" % (len(data), data)
    return [hashlib.new(h, blob, usedforsecurity=False).hexdigest() for h in ("sha1", "sha256")]


def read_history(folder: Path) -> FixtureHistory:
    with readable_view(folder) as view:
        listed = view.lines("cat-file", "--batch-all-objects", "--batch-check")
        walked = view.lines("rev-list", "--all", "--objects")
        return FixtureHistory(
            kinds={row.split()[0]: row.split()[1] for row in listed},
            reachable={name: path for name, _, path in (row.partition(" ") for row in walked)},
        )


def repository_state(folder: Path) -> dict[str, str]:
    """What two builds must agree on. A commit's id stands for its trees and its ancestors."""
    with readable_view(folder) as view:
        state = view.refs()
        for checkout in (folder, *sorted(folder.glob("worktrees/*"))):
            name = checkout.relative_to(folder)
            state[str(name / "HEAD")] = small_text(checkout / "HEAD")
            if (checkout / "index").is_file():
                copy_index(checkout, view)
                state[str(name / "index")] = "\n".join(view.lines("ls-files", "--stage"))
    return state


def objects(folder: Path) -> Iterator[tuple[str, str, bytes]]:
    """The id, kind and content of every object, reachable or not, one at a time."""
    with readable_view(folder) as view, tempfile.TemporaryFile() as batch:
        done = view.execute("cat-file", "--batch-all-objects", "--batch", "--unordered", into=batch)
        batch.seek(0)
        while len(header := batch.readline().decode().split()) == 3:
            name, kind, size = header
            if int(size) > LARGEST_OBJECT:
                raise Place(folder).error(
                    f"the {kind} {name[:10]} is over the limit of {LARGEST_OBJECT:,} bytes",
                    "leave it out of the fixture's history",
                )
            yield name, kind, batch.read(int(size) + 1)[:-1]
        # Git skips a damaged pack with a complaint, and still exits 0.
        if done.stderr or header:
            raise GitError(folder, "")


@contextlib.contextmanager
def readable_view(folder: Path) -> Iterator[Repository]:
    """A safe view. If git fails on it, the error is placed at the folder."""
    try:
        with safe_view(folder) as view:
            yield view
    except SourceError:
        raise
    except UserError:
        raise Place(folder).error(
            "git cannot read this repository",
            "freeze it again with `cellrun freeze`, and keep line-end conversion away from it",
        ) from None
