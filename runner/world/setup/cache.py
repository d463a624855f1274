"""The cache of setups' results: `<key>/<id>/`, with `world/` and, once complete, `setup.json`.

It is outside the corpus, because a world's links lead here, and a corpus may stand in the very
repository that holds the answer. A run shares the lock of each result that it uses.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import shutil
import time
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from runner.cell.digests import describe
from runner.cell.model import SetupStep
from runner.spec import shell
from runner.spec.expand import expand
from runner.util import codec
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.globs import matches_path
from runner.util.locks import Lock, lock_folder, share_folder
from runner.world.environment import OWN_IN_VALUES
from runner.world.overlay import is_for_agents
from runner.world.scratch import setup_cache
from runner.world.setup.harvest import fingerprint
from runner.world.setup.installed import SCHEMA, Installed

_MANIFEST = "setup.json"
_UNGUARDED = "unguarded"
"""Marks a result that a run without a sandbox has used, and so could have changed."""
_RUNTIMES = ("python3", "node")


def key_of(
    setup: SetupStep, files: Mapping[str, str], operator: Mapping[str, str], after: str
) -> str:
    """`files` are the fixture's, by their names in a world. `after` names the setup before it."""
    for glob in setup.inputs:
        if not any(matches_path(name, glob) for name in files):
            raise setup.place.error(f"no file of the fixture matches the input `{glob}`")

    def counts(name: str) -> bool:
        if setup.inputs:
            return any(matches_path(name, glob) for glob in setup.inputs)
        return not is_for_agents(name)

    inputs = [(name, describe(files[name], follow=False)) for name in sorted(filter(counts, files))]
    theirs = {name: value for name, value in operator.items() if name not in OWN_IN_VALUES}
    env = sorted((name, expand(value, theirs)) for name, value in setup.env.items())
    called = {*_RUNTIMES, *(call.words[0] for call in shell.calls(setup.command))}
    found = (shutil.which(name, path=operator.get("PATH")) for name in called if "/" not in name)
    programs = sorted((os.path.realpath(it), os.stat(it).st_mtime) for it in found if it)
    facts = (SCHEMA, platform.machine(), setup.command, setup.workspace, setup.writable, env)
    return hashlib.sha256(ascii((facts, inputs, programs, after)).encode()).hexdigest()[:20]


def name_of(installed: Installed) -> str:
    """How a run's origin refers to it."""
    return "/".join(installed.folder.parts[-2:])


class SetupCache:
    """What is found or begun through this stays locked until `release`."""

    def __init__(self) -> None:
        self.root = setup_cache()
        self._held: list[Lock] = []

    def find(self, key: str) -> Installed | None:
        names = (f"{key}/{folder.name}" for folder in sorted(self.root.glob(f"{key}/*")))
        return next(filter(None, map(self.named, names)), None)

    def named(self, name: str) -> Installed | None:
        """None if it is gone, unfinished, or no longer as it was made."""
        folder = self.root / name
        if name.count("/") != 1 or "." in name:
            return None
        with contextlib.suppress(OSError, UserError), contextlib.ExitStack() as on_failure:
            if not (lock := on_failure.enter_context(share_folder(folder))):
                return None
            installed = codec.read(Installed, folder / _MANIFEST, "a setup's result", SCHEMA)
            if not _is_sound(installed, folder):
                (folder / _MANIFEST).unlink()
                return None
            os.utime(folder)
            on_failure.pop_all()
            self._held.append(lock)
            return installed
        return None

    def try_to_claim(self, key: str) -> Lock | None:
        """The right to make this key's result, unless another run has it."""
        (self.root / key).mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            if (lock := lock_folder(self.root / key, wait=False)) and not lock.is_on_deleted_path:
                return lock
            lock.release()
        return None

    def begin(self, key: str) -> Path:
        """An empty world to run a setup in. Only for the one that has claimed the key."""
        for old in self.root.glob(f"{key}/*"):
            _remove_unless_in_use(old)
        (world := self.root / key / os.urandom(3).hex() / "world").mkdir(parents=True)
        self._held.append(share_folder(world.parent))
        return world

    def finish(self, installed: Installed) -> None:
        codec.write(installed.folder / _MANIFEST, installed)

    def distrust(self, installed: Installed) -> None:
        """From now on, each use first makes sure that it is unchanged."""
        (installed.folder / _UNGUARDED).touch()

    def release(self) -> None:
        while self._held:
            self._held.pop().release()


def unused_results(older_than: float, spared: Container[str]) -> Iterator[Path]:
    """Those that no run has used for so many seconds, and any that was never finished."""
    for folder in sorted(setup_cache().glob("*/*")):
        with contextlib.suppress(FileNotFoundError):
            is_old = time.time() - folder.stat().st_mtime >= older_than
            is_wanted = not is_old or f"{folder.parent.name}/{folder.name}" in spared
            if not (is_wanted and (folder / _MANIFEST).exists()):
                yield folder


def is_free(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), lock_folder(folder, wait=False) as lock:
        return bool(lock)
    return False


def remove_result(folder: Path) -> bool:
    """False if a run is using it, or making it."""
    with contextlib.suppress(FileNotFoundError), lock_folder(folder.parent, wait=False) as claim:
        if claim and _remove_unless_in_use(folder):
            with contextlib.suppress(OSError):
                folder.parent.rmdir()
            return True
    return False


def _remove_unless_in_use(folder: Path) -> bool:
    with lock_folder(folder, wait=False) as lock:
        if lock:
            (folder / _MANIFEST).unlink(missing_ok=True)
            remove_tree(folder)
        return bool(lock)


def _is_sound(installed: Installed, folder: Path) -> bool:
    has_all = all(os.path.lexists(installed.world / name) for name in installed.outputs)
    if not (installed.folder == folder and has_all and all(map(os.path.exists, installed.needs))):
        return False
    return (
        not (folder / _UNGUARDED).exists() or fingerprint(installed.world) == installed.fingerprint
    )
