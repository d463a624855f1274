"""Walking a folder, however deep it is."""

import os
from collections.abc import Iterator
from pathlib import Path


def files_below(top: Path, *, follow: bool = False) -> Iterator[Path]:
    """All but folders, in order of path. A link to a folder is entered only with `follow`."""
    pending = [top] if os.path.isdir(top) else []
    while pending:
        path = pending.pop()
        if not os.path.isdir(path) or (path.is_symlink() and not follow and path != top):
            yield path
        elif os.access(path, os.R_OK | os.X_OK):
            pending += sorted(path.iterdir(), reverse=True)


def plain_files(top: Path) -> Iterator[Path]:
    """No link, pipe or socket."""
    return (path for path in files_below(top) if not path.is_symlink() and path.is_file())
