"""Calls that only Linux has. Each caller has a fallback, which CELLRUN_PORTABLE=1 forces on."""

import ctypes
import os
import sys

PORTABLE = "CELLRUN_PORTABLE"

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36

libc = ctypes.CDLL(None, use_errno=True)


def available() -> bool:
    return sys.platform == "linux" and not os.environ.get(PORTABLE)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent dies."""
    if available():
        prctl(_PR_SET_CHILD_SUBREAPER, 1)


def hide_memory() -> None:
    """Deny this process's memory and descriptors to other processes of the same user."""
    if available():
        prctl(_PR_SET_DUMPABLE, 0)
