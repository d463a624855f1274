"""Writes that happen whole or not at all, and reads that a hostile file cannot stall."""

import os
import stat

from runner.util.text import Path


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
    pending = [os.fspath(path)]
    while pending:
        folder = pending[-1]
        try:
            if not stat.S_ISDIR(os.lstat(folder).st_mode):
                os.unlink(pending.pop())
                continue
            os.chmod(folder, 0o700)
            with os.scandir(folder) as entries:
                children = [entry.path for entry in entries]
            if children:
                pending += children
            else:
                os.rmdir(folder)
                pending.pop()
        except FileNotFoundError:
            if pending and pending[-1] == folder:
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
