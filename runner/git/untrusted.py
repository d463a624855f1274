"""Reading a repository that a team or a fixture wrote.

Its config, hooks and attributes can all run commands, so git never opens it. Git reads a new
repository of ours, which has only the other's objects and refs.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runner.git.repository import Repository
from runner.util.files import read_or_empty
from runner.util.trees import plain_files

_OBJECT = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]+|pack/[^/]+\.(pack|idx))")
_COPIED = re.compile(r"HEAD|refs/.+|packed-refs|shallow|info/exclude")
_LARGEST_POINTER = 1 << 16


@contextlib.contextmanager
def safe_view(original: Path) -> Iterator[Repository]:
    with tempfile.TemporaryDirectory(prefix="cellrun-git-") as folder:
        view = Repository.create(Path(folder), object_format=object_format(original))
        for file in plain_files(original.absolute()):
            name = file.relative_to(original.absolute()).as_posix()
            if (is_object := _OBJECT.fullmatch(name)) or _COPIED.fullmatch(name):
                (view.git_dir / name).parent.mkdir(parents=True, exist_ok=True)
                (os.symlink if is_object else shutil.copyfile)(file, view.git_dir / name)
        yield view


def object_format(git_dir: Path) -> str:
    long_ids = re.search(r"(?im)^\s*objectformat\s*=\s*sha256", small_text(git_dir / "config"))
    return "sha256" if long_ids else "sha1"


def small_text(path: Path) -> str:
    """A file such as HEAD. Empty if it is missing, or is not a plain file."""
    return os.fsdecode(read_or_empty(path, _LARGEST_POINTER)).strip()
