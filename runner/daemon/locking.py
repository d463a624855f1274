"""One pass at a time in a catalog, and one supervisor for each of its hosts."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from runner.daemon.catalog import CatalogTarget
from runner.sandbox import processes
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.locks import is_locked, lock_file, lock_folder


def turn(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Wait until no other process has a turn in `folder`. One that is missing needs none."""
    return lock_folder(folder) if folder.is_dir() else contextlib.nullcontext()


class HostLock:
    """A file with the supervisor's pid, as in st2. Ours also holds a kernel lock on that file."""

    def __init__(self, target: CatalogTarget) -> None:
        self.path = target.root / f".st2.{target.host}.lock"
        self._host = target.host

    def holder(self) -> int | None:
        """The live process that the file names."""
        pid = processes.read_pid(self.path)
        alive = pid and (self.is_ours() or processes.could_be_named_in(pid, self.path))
        return pid if alive else None

    def is_ours(self) -> bool:
        """Whether the holder is certain to be a supervisor, and so safe to signal."""
        return is_locked(self.path)

    def refuse_if_held(self) -> None:
        if pid := self.holder():
            raise UserError(
                f"a supervisor is already running for host '{self._host}' (pid {pid})",
                f"stop it first. If that process is no supervisor, delete {self.path}",
            )

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with turn(self.path.parent):
            self.refuse_if_held()
            write_atomic(self.path, f"{os.getpid()}\n")
            lock = lock_file(self.path)
        with lock:
            try:
                yield
            finally:
                if processes.read_pid(self.path) == os.getpid():
                    self.path.unlink()
