"""The files of a catalog that could declare an agent. No parser is loaded to list them."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator

CONFIG = "catalog.kdl"

_SUFFIXES = (".kdl", ".toml", ".json")
_NEVER_DECLARATIONS = ("resources", "inbox", "archive", "node_modules")
_SIGN_OF_A_PTY_ROOT = ".host.lock"


def walk(catalog: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder that is searched, with its files that could be declarations."""
    pending = [catalog]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        if _SIGN_OF_A_PTY_ROOT in entries:
            continue
        skipped = (*_NEVER_DECLARATIONS, "pty") if folder == catalog else _NEVER_DECLARATIONS
        files = []
        for name, entry in entries.items():
            if name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                if name not in skipped:
                    pending.append(entry.path)
            elif name.endswith(_SUFFIXES) and entry.is_file(follow_symlinks=False):
                files.append(entry.path)
        yield folder, files


def declaration_files(catalog: str) -> list[str]:
    found = (path for _, files in walk(catalog) for path in files)
    return sorted(found, key=lambda path: path.split("/"))


def is_work(path: str, workspaces: Collection[str]) -> bool:
    """Whether a file is part of a workspace, where only `agent.*` can be a declaration."""
    folder, name = os.path.split(path)
    while folder not in workspaces and folder != (above := os.path.dirname(folder)):
        folder = above
    return folder in workspaces and os.path.splitext(name)[0] != "agent"


def stamps(paths: Iterable[str]) -> dict[str, str]:
    """For each file, a text that changes whenever the file does."""
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        found[path] = f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
    return found


def current_stamps(catalog: str, workspaces: Collection[str]) -> dict[str, str]:
    return stamps(path for path in declaration_files(catalog) if not is_work(path, workspaces))
