"""Walking a folder, however deep it is."""

import os
from collections.abc import Iterator
from pathlib import Path


def walk(top: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """`os.walk`, which before Python 3.12 recurses. A link to a folder is among the files."""
    pending = [os.fspath(top)]
    while pending:
        parent = pending.pop()
        folders: list[str] = []
        files: list[str] = []
        for entry in _entries(parent):
            (folders if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
        yield parent, folders, files
        pending += (os.path.join(parent, name) for name in reversed(folders))


def entries_below(top: Path, *, follow: bool = False) -> Iterator[os.DirEntry[str]]:
    """All but folders, in order of path. A link to a folder is entered only with `follow`."""
    pending = _entries(top)[::-1]
    while pending:
        entry = pending.pop()
        if os.path.isdir(entry) if follow else entry.is_dir(follow_symlinks=False):
            pending += reversed(_entries(entry))
        else:
            yield entry


def files_below(top: Path, *, follow: bool = False) -> Iterator[Path]:
    return map(Path, entries_below(top, follow=follow))


def plain_files(top: Path) -> Iterator[Path]:
    """No link, pipe or socket."""
    return (Path(entry) for entry in entries_below(top) if entry.is_file(follow_symlinks=False))


def _entries(folder: str | os.PathLike[str]) -> list[os.DirEntry[str]]:
    """Empty for a folder that cannot be entered."""
    try:
        with os.scandir(os.fspath(folder)) as entries:
            found = sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
    return found if os.access(folder, os.X_OK) else []
