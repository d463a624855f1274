"""A run's private folder under $TMPDIR."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path

from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.locks import Lock, lock_folder

PREFIX = "cellrun-run-"

_KEPT = "kept"
_SET_ASIDE = "catalog.kept"


class Scratch:
    """Locked for as long as its run lives, so an unlocked one that is not kept is stale."""

    def __init__(self, root: Path, lock: Lock) -> None:
        self.root = root
        self.catalog = root / "catalog"
        self.homes = root / "homes"
        self.temporary = root / "tmp"
        self.judging = root / "judging"
        """The judges' home and temporary folder, where the team cannot write."""
        self.supplied = root / "rig"
        """What the runner supplies: tools, hooks, the roster and rehearsal scripts."""
        self.rehearsal = self.supplied / "rehearsal"
        self._lock = lock

    @classmethod
    def create(cls) -> Scratch:
        sweep()
        return cls.claim(fresh_root())

    @classmethod
    def claim(cls, root: Path) -> Scratch:
        """Take a given path, as a stored world needs. A catalog kept there is set aside."""
        if not root.name.startswith(PREFIX):
            raise UserError(f"{root} is not a folder that cellrun made")
        try:
            scratch = cls(root, _lock_folder(root))
            scratch._clear()
            if (root / _KEPT).exists() and scratch.catalog.exists():
                scratch.catalog.rename(root / _SET_ASIDE)
            for folder in (scratch.catalog, scratch.homes, scratch.temporary, scratch.supplied):
                folder.mkdir()
            (scratch.judging / "tmp").mkdir(parents=True)
        except OSError as error:
            raise UserError(
                f"cannot make {root}: {error.strerror}", "point TMPDIR at a folder with room"
            ) from error
        return scratch

    def release(self, *, keep: bool = False) -> None:
        """Remove all but a catalog to keep. The homes always go: they may hold a credential."""
        if keep:
            (self.root / _KEPT).touch()
        with self._lock:
            self._clear()
            if not (self.root / _KEPT).exists():
                self.root.rmdir()

    def _clear(self) -> None:
        if (aside := self.root / _SET_ASIDE).exists():
            remove_tree(self.catalog)
            aside.rename(self.catalog)
        spared = (_KEPT, self.catalog.name) if (self.root / _KEPT).exists() else ()
        for name in os.listdir(self.root):
            if name not in spared:
                remove_tree(self.root / name)


def temporary_root() -> Path:
    return Path(tempfile.gettempdir()).resolve()


def setup_cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "cellrun", "setup").resolve()


def fresh_root() -> Path:
    return temporary_root() / f"{PREFIX}{os.urandom(5).hex()}"


def sweep() -> None:
    """Remove what this user's killed runs left."""
    for root in temporary_root().glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            ours = root.is_dir() and not root.is_symlink() and root.stat().st_uid == os.geteuid()
            tidy = ours and set(os.listdir(root)) == {_KEPT, "catalog"}
            if ours and not tidy and (lock := lock_folder(root, wait=False)):
                Scratch(root, lock).release()


def _lock_folder(root: Path) -> Lock:
    # Another run's sweep may remove the folder before we hold its lock.
    while True:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            if root.is_symlink() or root.stat().st_uid != os.geteuid():
                raise UserError(f"{root} is not a folder of yours")
            lock = lock_folder(root)
            if root.exists() and not lock.is_on_deleted_path:
                root.chmod(0o700)  # A sandbox that hid it may have made it anew.
                return lock
            lock.release()
