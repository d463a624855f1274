"""The repositories in a stored world, found without running git."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from runner.git.repository import Repository
from runner.git.untrusted import small_text
from runner.util.files import is_inside
from runner.util.trees import walk


@dataclass(frozen=True)
class StoredCheckout:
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
    checkouts: tuple[StoredCheckout, ...]

    def written_at(self, name: str) -> float | None:
        try:
            return (self.original / name).lstat().st_mtime
        except OSError:
            return None


def find_stores(world: Path, catalog: str) -> list[Store]:
    """`catalog` is where the world stood, which is how linked worktrees name their repository."""
    stores: dict[Path, Store] = {}
    linked = []
    for parent, folders, files in walk(world):
        folder = Path(parent)
        if "HEAD" in files and "objects" in folders:
            folders.clear()
            top = folder.parent if folder.name == ".git" else folder
            own = () if top == folder else (_checkout(top, folder, world),)
            stores[folder] = Store(folder, os.path.relpath(top, world), own)
        elif ".git" in files:
            linked.append(folder)
    for folder in linked:
        pointer = small_text(folder / ".git").replace(catalog, str(world), 1)
        git_dir = Path(os.path.normpath(folder / pointer.removeprefix("gitdir: ")))
        if is_inside(git_dir, world) and (store := stores.get(git_dir.parent.parent)):
            checkouts = (*store.checkouts, _checkout(folder, git_dir, world))
            stores[store.original] = replace(store, checkouts=checkouts)
    return [stores[folder] for folder in sorted(stores)]


def uncommitted(repository: Repository, checkout: StoredCheckout, world: Path) -> set[str]:
    """The changed and untracked files of a working tree, below the world."""
    view = replace(repository, work_tree=world / checkout.path)
    commit = view.maybe("rev-parse", "--verify", "--end-of-options", f"{checkout.head}^{{commit}}")
    view.run("read-tree", commit or "--empty")
    names = view.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    return {os.path.normpath(os.path.join(checkout.path, name)) for name in names}


def _checkout(top: Path, git_dir: Path, world: Path) -> StoredCheckout:
    head = small_text(git_dir / "HEAD").removeprefix("ref: ")
    return StoredCheckout(os.path.relpath(top, world), head)
