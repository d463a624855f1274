"""Locks that a crash releases."""

import fcntl
import os

from runner.system.text import Path


def take_lock(path: Path, *, wait: bool = False) -> int | None:
    """Lock a file, created if need be, until the descriptor returned is closed.

    Returns None if another process holds it and `wait` is false.
    """
    return _lock(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), wait=wait)


def lock_folder(path: Path, *, wait: bool = False) -> int | None:
    return _lock(os.open(path, os.O_RDONLY | os.O_DIRECTORY), wait=wait)


def _lock(descriptor: int, *, wait: bool) -> int | None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
