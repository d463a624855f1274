"""Files that are written as one folder, whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from runner.util.errors import UserError
from runner.util.files import remove_tree


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` if all goes well."""
    partial = target.with_name(f".partial-{os.urandom(4).hex()}")
    try:
        partial.mkdir(parents=True)
    except OSError as error:
        raise UserError(f"cannot write to {target.parent}: {error.strerror}") from error
    try:
        yield partial
        partial.rename(target)
    finally:
        remove_tree(partial)


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def set_aside(path: Path) -> Path:
    """Move what is being replaced to the temporary folder, and say where it is."""
    return Path(shutil.move(path, Path(tempfile.mkdtemp(prefix="cellrun-replaced-"), path.name)))
