"""Writes that happen whole or not at all, and reads that a hostile file cannot stall."""

from __future__ import annotations

import os
import stat

from runner.util.text import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LONG_PATH = 500
_BLOCK = 1 << 20


def write_atomic(path: Path, data: bytes | str, *, mode: int = 0o666, sync: bool = False) -> None:
    """Replace `path`. With `sync`, the new content also survives a power cut."""
    folder, name = os.path.split(os.fspath(path))
    temporary = os.path.join(folder, f".{name[:64]}.tmp-{os.getpid()}-{os.urandom(4).hex()}")
    write_new(temporary, data, mode=mode, sync=sync)
    try:
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise
    if sync:
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_new(path: Path, data: bytes | str, *, mode: int = 0o666, sync: bool = False) -> None:
    """Create `path`, which must not exist. A failed write leaves no file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
            if sync:
                file.flush()
                os.fsync(descriptor)
    except BaseException:
        os.unlink(path)
        raise


def open_regular(path: Path) -> int:
    """A descriptor for reading `path`, refusing a link, a pipe or a device."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(22, "not a regular file", os.fspath(path))
    return descriptor


def read_regular(path: Path, limit: int) -> bytes:
    """The first `limit` bytes of a file that an agent may have replaced with anything."""
    with open(open_regular(path), "rb") as file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size))


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or lies below it, once every link is followed."""
    real, top = os.path.realpath(path), os.path.realpath(folder)
    return real == top or real.startswith(top.rstrip("/") + "/")


def remove_tree(path: Path) -> None:
    """Delete a folder, even one whose owner took its own permissions away or nested it deeply."""
    top = os.fspath(path)
    pending = [top]
    while pending:
        folder = pending[-1]
        try:
            if not stat.S_ISDIR(os.lstat(folder).st_mode):
                os.unlink(pending.pop())
                continue
            os.chmod(folder, 0o700)
            if len(folder) > len(top) + _LONG_PATH:  # What is below may be too deep to name.
                pending[-1] = os.path.join(top, os.urandom(8).hex())
                os.rename(folder, pending[-1])
                continue
            with os.scandir(folder) as entries:
                children = list(entries)
            for child in children:
                if child.is_dir(follow_symlinks=False):
                    pending.append(child.path)
                else:
                    os.unlink(child.path)
            if pending[-1] == folder:
                os.rmdir(folder)
                pending.pop()
        except FileNotFoundError:
            if pending and pending[-1] == folder and not os.path.lexists(folder):
                pending.pop()


def keep_out_of_git(folder: Path) -> None:
    if not os.path.exists(ignore := os.path.join(folder, ".gitignore")):
        with open(ignore, "w", encoding="utf-8") as file:
            file.write("*\n")


def read_or_empty(path: Path, limit: int) -> bytes:
    """`read_regular`, but empty for a file that is missing or is not a plain one."""
    try:
        return read_regular(path, limit)
    except OSError:
        return b""


def data_blocks(descriptor: int, status: os.stat_result) -> Iterator[tuple[int, bytes]]:
    """A file's content a piece at a time, each with its offset. Holes are left out."""
    offset, is_sparse = 0, status.st_blocks * 512 < status.st_size
    while offset < status.st_size:
        end = status.st_size
        if is_sparse:
            try:
                offset = os.lseek(descriptor, offset, os.SEEK_DATA)
            except OSError:
                return  # The rest is a hole.
            end = os.lseek(descriptor, offset, os.SEEK_HOLE)
        if not (data := os.pread(descriptor, min(end - offset, _BLOCK), offset)):
            return
        yield offset, data
        offset += len(data)
