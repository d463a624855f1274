"""The files with which anyone could run code on the cluster."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import dask.config
from distributed.security import Security

from runner.util.files import read_or_empty

_LARGEST_KEY = 1 << 16


def key_files(security: Security) -> list[Path]:
    """A certificate's file may hold its key too, and Dask's settings a key's own text."""
    named = [
        getattr(security, f"tls_{role}_{part}")
        for role in ("client", "scheduler", "worker")
        for part in ("key", "cert")
    ]
    files = [Path(it).absolute() for it in filter(None, named) if "\n" not in str(it)]
    return [*files, *map(Path, dask.config.paths)]


def missing_files() -> list[str]:
    """Those that the settings name for a client. Python's error for one does not say which."""
    parts = ("ca-file", "client.cert", "client.key")
    named = (dask.config.get(f"distributed.comm.tls.{part}", None) for part in parts)
    return [it for it in named if it and "\n" not in it and not Path(it).exists()]


def with_neighbours(files: Iterable[Path]) -> tuple[Path, ...]:
    """Those that are here, and the keys beside them, such as the certificate authority's."""
    found = [file for file in files if file.exists()]
    for folder in {file.parent for file in found if file.is_file()}:
        with contextlib.suppress(OSError):
            found += filter(_is_a_key, folder.iterdir())
    return tuple(dict.fromkeys(found))


def _is_a_key(path: Path) -> bool:
    return b"PRIVATE KEY-----" in read_or_empty(path.resolve(), _LARGEST_KEY)
