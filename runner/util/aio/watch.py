"""Waiting for a folder to change. A wake-up is a cue to look again, and says no more than that."""

import os
from pathlib import Path
from typing import Self

import anyio

from runner.util import linux
from runner.util.aio.channel import read_some

POLL_INTERVAL = 0.05

# attrib, close_write, moved_from, moved_to, create, delete, delete_self, move_self
_EVENTS = 0x004 | 0x008 | 0x040 | 0x080 | 0x100 | 0x200 | 0x400 | 0x800


class Watch:
    """inotify where there is one to be had, and polling otherwise."""

    def __init__(self) -> None:
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._descriptor: int = linux.libc.inotify_init1(flags) if linux.available() else -1
        self._polling = self._descriptor < 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def add(self, folder: str | Path) -> None:
        """Watch `folder`, or its nearest parent until it exists. Call it before each look."""
        path = Path(folder).absolute()
        for candidate in (path, *path.parents):
            if self._polling:
                return
            try:
                name = os.fsencode(candidate)
                linux.checked(linux.libc.inotify_add_watch(self._descriptor, name, _EVENTS))
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except OSError:
                self._polling = True
            if candidate != path:
                self._add_again(path, candidate)
            return

    async def changed(self, at_most: float | None = None) -> None:
        with anyio.move_on_after(at_most):
            await (anyio.sleep(POLL_INTERVAL) if self._polling else read_some(self._descriptor))

    def _add_again(self, path: Path, watched: Path) -> None:
        """If the next folder down appeared just before its parent was watched, no event came."""
        below = watched / path.relative_to(watched).parts[0]
        if os.path.isdir(below) and os.access(below, os.R_OK | os.X_OK):
            self.add(path)
