"""Copying a tree as it stands: with its modes, times, links, hard links and holes."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from runner.util.files import data_blocks, remove_tree


class TreeCopier:
    """Whatever the team left, this follows no link and raises only for a full disk."""

    def __init__(self, skip: Callable[[os.DirEntry[str]], bool] | None = None) -> None:
        self.missed: list[str] = []
        """What could not be read, from the top of the tree."""
        self.special: list[str] = []
        """The sockets and pipes, which are left out."""
        self._skip = skip
        self._top = 0
        self._copies: dict[int, str] = {}

    def copy(self, source: Path, target: Path) -> None:
        self._top = len(os.fspath(source)) + 1
        folders: list[tuple[str, str, os.stat_result]] = []
        pending = [(os.fspath(source), os.fspath(target))]
        try:
            while pending:
                original, copy = pending.pop()
                try:
                    if stat.S_ISDIR((status := os.lstat(original)).st_mode):
                        with contextlib.suppress(FileExistsError):
                            os.mkdir(copy)
                        folders.append((original, copy, status))
                        pending += self._children(original, copy, status)
                    else:
                        self._copy_entry(original, copy, status)
                except OSError as error:
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        raise
                    self.missed.append(self.name_of(original))
        finally:
            for original, copy, status in reversed(folders):
                with contextlib.suppress(OSError):
                    if _is_closed(status):
                        os.chmod(original, stat.S_IMODE(status.st_mode))
                    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
                    os.chmod(copy, stat.S_IMODE(status.st_mode))

    def name_of(self, original: str) -> str:
        return original[self._top :] or "."

    def copy_link(self, original: str, copy: str) -> None:
        os.symlink(os.readlink(original), copy)

    def copy_file(self, original: str, copy: str, status: os.stat_result) -> None:
        if _is_closed(status):
            os.chmod(original, status.st_mode | stat.S_IRUSR)
        try:
            copy_bytes(original, copy, status)
        finally:
            if _is_closed(status):
                os.chmod(original, stat.S_IMODE(status.st_mode))
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _children(
        self, folder: str, copy: str, status: os.stat_result
    ) -> Iterator[tuple[str, str]]:
        if _is_closed(status):
            os.chmod(folder, status.st_mode | stat.S_IRUSR | stat.S_IXUSR)
        with os.scandir(folder) as entries:
            kept = [entry for entry in entries if not (self._skip and self._skip(entry))]
        return ((entry.path, f"{copy}/{entry.name}") for entry in kept)

    def _copy_entry(self, original: str, copy: str, status: os.stat_result) -> None:
        if stat.S_ISLNK(status.st_mode):
            self.copy_link(original, copy)
        elif not stat.S_ISREG(status.st_mode):
            self.special.append(self.name_of(original))
        elif twin := self._copies.get(status.st_ino):
            os.link(twin, copy)
        else:
            self.copy_file(original, copy, status)
            if status.st_nlink > 1:
                self._copies[status.st_ino] = copy


def copy_world(
    source: Path, target: Path, skip: Callable[[os.DirEntry[str]], bool] | None = None
) -> list[str]:
    """Returns what could not be copied."""
    (copier := TreeCopier(skip)).copy(source, target)
    return copier.missed


def make_way(top: Path, name: str) -> Path:
    """A free place below `top`, whatever a team left there or on the way. No link is followed."""
    *folders, last = name.split("/")
    for folder in folders:
        top /= folder
        if top.is_symlink() or not top.is_dir():
            remove_tree(top)
            top.mkdir()
        elif (mode := top.stat().st_mode) & stat.S_IRWXU != stat.S_IRWXU:
            top.chmod(mode | stat.S_IRWXU)
    remove_tree(top / last)
    return top / last


def copy_bytes(
    original: str, copy: str, status: os.stat_result, look: Callable[[bytes], None] | None = None
) -> None:
    """A new file with the same content, holes and mode. `look` sees each block that passes."""
    reading = os.open(original, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        writing = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600)
        try:
            end = 0
            for offset, block in data_blocks(reading, status):
                if look:
                    look(block)
                end = offset
                while end < offset + len(block):
                    end += os.pwrite(writing, block[end - offset :], end)
            if end < status.st_size:
                os.ftruncate(writing, status.st_size)
            os.fchmod(writing, stat.S_IMODE(status.st_mode))
        finally:
            os.close(writing)
    finally:
        os.close(reading)


def _is_closed(status: os.stat_result) -> bool:
    """Whether it is ours, and its mode keeps even us out."""
    needed = stat.S_IRUSR | (stat.S_IXUSR if stat.S_ISDIR(status.st_mode) else 0)
    return status.st_mode & needed != needed and status.st_uid == os.geteuid()
