"""Reading a fixture's repository without obeying its configuration, which can run commands."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.spec.place import Place, SourceError
from runner.system.git import git

LARGEST_OBJECT = 256 << 20

_SHARED_PARTS = ("objects", "refs", "packed-refs", "shallow")


@dataclass(frozen=True)
class History:
    refs: Mapping[str, str]
    kinds: Mapping[str, str]
    """Every object, reachable or not."""
    reachable: Mapping[str, str]
    """The objects that a ref leads to, each with a path that it was committed under."""


def git_folders(files: Iterable[Path]) -> list[Path]:
    return sorted(p.parent for p in files if p.name == "HEAD" and is_git_folder(p.parent))


def is_git_folder(folder: Path) -> bool:
    named = folder.name in ("_git", ".git") or (folder / "objects").is_dir()
    return named and (folder / "HEAD").is_file()


def read_history(folder: Path) -> History:
    with _view(folder) as view:
        listed = _ask(view, folder, "cat-file", "--batch-all-objects", "--batch-check")
        walked = _ask(view, folder, "rev-list", "--all", "--objects")
        return History(
            refs=_refs(view, folder),
            kinds={row.split()[0]: row.split()[1] for row in listed},
            reachable={name: path for name, _, path in (row.partition(" ") for row in walked)},
        )


def repository_state(folder: Path) -> dict[str, str]:
    """What two builds must agree on. A commit's id stands for its trees and its ancestors."""
    with _view(folder) as view:
        state = _refs(view, folder)
        for checkout in (folder, *sorted(folder.glob("worktrees/*"))):
            name = checkout.relative_to(folder)
            state[str(name / "HEAD")] = (checkout / "HEAD").read_text(errors="replace")
            if (checkout / "index").is_file():
                for part in (checkout / "index", *checkout.glob("sharedindex.*")):
                    shutil.copyfile(part, view / part.name)
                state[str(name / "index")] = "\n".join(_ask(view, folder, "ls-files", "--stage"))
    return state


def objects(folder: Path) -> Iterator[tuple[str, str, bytes]]:
    """The id, kind and content of every object, reachable or not, one at a time."""
    with _view(folder) as view:
        argv = ["git", "--git-dir=.", "--no-replace-objects", "cat-file", "--batch-all-objects"]
        with subprocess.Popen(
            [*argv, "--batch", "--unordered"],
            cwd=view,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            assert process.stdout
            while len(header := process.stdout.readline().decode().split()) == 3:
                name, kind, size = header
                if int(size) > LARGEST_OBJECT:
                    raise Place(folder).error(
                        f"the {kind} {name[:10]} is over the limit of {LARGEST_OBJECT:,} bytes",
                        "leave it out of the fixture's history",
                    )
                yield name, kind, process.stdout.read(int(size) + 1)[:-1]
            # Git skips a damaged pack with a complaint, and still exits 0.
            if process.communicate()[1] or header or process.returncode:
                raise _unreadable(folder)


@contextlib.contextmanager
def _view(folder: Path) -> Iterator[Path]:
    """A bare repository with the same refs and objects, and a configuration of our own."""
    with tempfile.TemporaryDirectory(prefix="cellrun-check-") as name:
        view = Path(name)
        for part in _SHARED_PARTS:
            if (folder / part).exists():
                (view / part).symlink_to(folder / part)
            elif part in ("objects", "refs"):
                (view / part).mkdir()
        shutil.copyfile(folder / "HEAD", view / "HEAD")
        own = (folder / "config").read_bytes() if (folder / "config").is_file() else b""
        algorithm = "sha256" if re.search(rb"(?i)objectformat\s*=\s*sha256", own) else "sha1"
        (view / "config").write_text(
            "[core]\nbare = true\nrepositoryformatversion = 1\n"
            f"[extensions]\nobjectformat = {algorithm}\n"
        )
        yield view


def _refs(view: Path, folder: Path) -> dict[str, str]:
    rows = _ask(view, folder, "for-each-ref", "--format=%(refname) %(objectname)")
    return {name: value for name, _, value in (row.rpartition(" ") for row in rows)}


def _ask(view: Path, folder: Path, *args: str) -> list[str]:
    if (answer := git(view, "--git-dir=.", "--no-replace-objects", *args)) is None:
        raise _unreadable(folder)
    return answer.split("\n") if answer else []


def _unreadable(folder: Path) -> SourceError:
    return Place(folder).error(
        "git cannot read this repository",
        "freeze it again with `cellrun freeze`, and keep line-end conversion away from it",
    )
