"""Copying a world as it stands, to store it or to use a stored one again."""

import errno
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path


def copy_world(source: Path, target: Path, skip: Callable[[Path], bool] | None = None) -> list[str]:
    """Keep modes, times and links; leave out sockets and pipes. Returns what could not be copied.

    Whatever the team left, this follows no link and raises only for a full disk.
    """
    missed = []
    folders = []
    pending = [(source, target)]
    while pending:
        original, copy = pending.pop()
        try:
            if skip and skip(original):
                continue
            status = original.lstat()
            if stat.S_ISLNK(status.st_mode):
                copy.symlink_to(original.readlink())
            elif stat.S_ISREG(status.st_mode):
                shutil.copy2(original, copy)
            elif stat.S_ISDIR(status.st_mode):
                copy.mkdir(exist_ok=True)
                folders.append((copy, status))
                pending += [(original / name, copy / name) for name in os.listdir(original)]
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            missed.append(str(original.relative_to(source)))
    for folder, status in reversed(folders):
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))
        folder.chmod(stat.S_IMODE(status.st_mode))
    return missed


def fingerprint(catalog: Path, ignored: tuple[str, ...]) -> int:
    """Changes whenever a file does, but for those under the `ignored` top-level names."""
    marks = []
    for parent, folders, files in os.walk(catalog):
        if parent == str(catalog):
            folders[:] = [name for name in folders if name not in ignored]
        for path in (os.path.join(parent, name) for name in files):
            try:
                marks.append((path, os.lstat(path).st_mtime_ns))
            except OSError:
                continue
    return hash(frozenset(marks))
