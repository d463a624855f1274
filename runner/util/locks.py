"""Locks that a crash releases."""

from __future__ import annotations

import fcntl
import os

from runner.util.text import Path


class Lock:
    """Held until the end of its `with` block, or `release`. It is false if it could not be had."""

    def __init__(self, descriptor: int, mode: int, *, wait: bool) -> None:
        self._descriptor = descriptor
        try:
            fcntl.flock(descriptor, mode | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            self.release()

    def __bool__(self) -> bool:
        return self._descriptor >= 0

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def is_on_deleted_path(self) -> bool:
        return not os.fstat(self._descriptor).st_nlink

    def release(self) -> None:
        if self:
            os.close(self._descriptor)
        self._descriptor = -1


def lock_file(path: Path, *, wait: bool = True) -> Lock:
    """The file is created if need be."""
    return Lock(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX, wait=wait)


def lock_folder(path: Path, *, wait: bool = True) -> Lock:
    return Lock(os.open(path, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX, wait=wait)


def share_folder(path: Path) -> Lock:
    """Any number may hold this at once, and `lock_folder` waits for them all."""
    return Lock(os.open(path, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_SH, wait=False)


def is_locked(path: Path) -> bool:
    try:
        with Lock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH, wait=False) as lock:
            return not lock
    except OSError:
        return False
