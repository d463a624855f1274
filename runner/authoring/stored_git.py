"""The repositories in a stored world.

The team could write their config, hooks and attributes, all of which can run commands. So git
never opens one. It reads a new repository, into which only objects and refs have been copied.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.authoring.repository import Repository
from runner.system.files import is_inside, read_regular

_COPIED = re.compile(
    r"objects/[0-9a-f]{2}/[0-9a-f]+|objects/pack/[^/]+\.(pack|idx)"
    r"|refs/.+|packed-refs|shallow|info/exclude"
)
_LARGEST_POINTER = 1 << 16


@dataclass(frozen=True)
class Checkout:
    path: str
    """Below the world."""
    head: str
    """A ref's full name, or a commit id if it is detached."""


@dataclass(frozen=True)
class Store:
    """One object store, with the working trees that use it. A bare repository has none."""

    original: Path
    path: str
    """The folder below the world to run git in."""
    checkouts: tuple[Checkout, ...]

    def written_at(self, name: str) -> float | None:
        try:
            return (self.original / name).lstat().st_mtime
        except OSError:
            return None

    def open(self, git_dir: Path) -> Repository:
        config = _text(self.original / "config")
        long_ids = re.search(r"(?im)^\s*objectformat\s*=\s*sha256", config)
        copy = Repository.create(git_dir, object_format="sha256" if long_ids else "sha1")
        for file in plain_files(self.original):
            if _COPIED.fullmatch(name := file.relative_to(self.original).as_posix()):
                (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, git_dir / name)
        return copy


def find_stores(world: Path, catalog: str) -> list[Store]:
    """`catalog` is where the world stood, which is how linked worktrees name their repository."""
    stores: dict[Path, Store] = {}
    linked = []
    for parent, folders, files in os.walk(world):
        folder = Path(parent)
        if "HEAD" in files and "objects" in folders:
            folders.clear()
            top = folder.parent if folder.name == ".git" else folder
            own = () if top == folder else (_checkout(top, folder, world),)
            stores[folder] = Store(folder, os.path.relpath(top, world), own)
        elif ".git" in files:
            linked.append(folder)
    for folder in linked:
        pointer = _text(folder / ".git").removeprefix("gitdir: ").replace(catalog, str(world), 1)
        git_dir = Path(os.path.normpath(folder / pointer))
        if is_inside(git_dir, world) and (store := stores.get(git_dir.parent.parent)):
            checkouts = (*store.checkouts, _checkout(folder, git_dir, world))
            stores[store.original] = replace(store, checkouts=checkouts)
    return [stores[folder] for folder in sorted(stores)]


def uncommitted(repository: Repository, checkout: Checkout, world: Path) -> set[str]:
    """The changed and untracked files of a working tree, below the world."""
    view = replace(repository, work_tree=world / checkout.path)
    commit = view.maybe("rev-parse", "--verify", "--end-of-options", f"{checkout.head}^{{commit}}")
    view.run("read-tree", commit or "--empty")
    names = view.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    return {os.path.normpath(os.path.join(checkout.path, name)) for name in names}


def plain_files(folder: Path) -> Iterator[Path]:
    """No link is followed."""
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if not path.is_symlink() and path.is_file())


def _checkout(top: Path, git_dir: Path, world: Path) -> Checkout:
    return Checkout(os.path.relpath(top, world), _text(git_dir / "HEAD").removeprefix("ref: "))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(read_regular(path, _LARGEST_POINTER)).strip()
    except OSError:
        return ""
