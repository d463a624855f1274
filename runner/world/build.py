"""From a cell's fixtures to a fresh catalog."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from runner.cell.digests import LITTER
from runner.cell.model import Cell
from runner.util.files import is_inside, remove_tree
from runner.util.trees import entries_below, walk
from runner.world.copying import copy_bytes
from runner.world.overlay import hide_agent_files

Look = Callable[[bytes], None] | None

_FOLDERS_GIT_DROPS = ("objects", "refs/heads", "refs/tags")


def build_world(cell: Cell, catalog: Path, look: Look = None) -> None:
    """Copy each fixture in order, later ones over earlier ones, with each `_git` as `.git`.

    `look` sees all their content.
    """
    modes: dict[Path, int] = {}
    for copy in cell.copies:
        links = _overlay(copy.source, catalog, modes, look)
        # Each fixture's links were checked on loading, but two fixtures can combine to lead out.
        if stray := next((link for link in links if not is_inside(link, catalog)), None):
            name = stray.relative_to(catalog)
            raise copy.place.error(f"the link {name} leads out of the catalog")
    for overlay in cell.varied.overlays if cell.varied else ():
        files = (it for it in entries_below(overlay.source) if not it.is_dir(follow_symlinks=False))
        hide_agent_files(catalog, (catalog / os.path.relpath(it, overlay.source) for it in files))
    for folder, mode in sorted(modes.items(), reverse=True):
        if folder.is_dir() and not folder.is_symlink():
            folder.chmod(mode)


def fixture_files(cell: Cell) -> dict[str, str]:
    """Where each file and link of a fresh world comes from, leaving out its repositories."""
    found = {}
    for copy in cell.copies:
        for parent, folders, files in walk(copy.source):
            folders[:] = [name for name in folders if name not in ("_git", ".git", *LITTER)]
            below = os.path.relpath(parent, copy.source)
            for name in set(files).difference(LITTER):
                found[os.path.normpath(f"{below}/{name}")] = f"{parent}/{name}"
    return found


def _overlay(fixture: Path, catalog: Path, modes: dict[Path, int], look: Look) -> list[Path]:
    links = []
    pending = [(fixture, catalog, False)]
    while pending:
        source, folder, in_repository = pending.pop()
        is_repository = folder.name.endswith(".git") and (source / "HEAD").is_file()
        in_repository |= is_repository
        taken = set(os.listdir(folder))
        with os.scandir(source) as found:
            entries = [entry for entry in found if entry.name not in LITTER]
        for entry in entries:
            name = ".git" if entry.name == "_git" and not in_repository else entry.name
            target, status = f"{folder}/{name}", entry.stat(follow_symlinks=False)
            is_folder = stat.S_ISDIR(status.st_mode)
            if name in taken and (
                os.path.islink(target) or not (is_folder and os.path.isdir(target))
            ):
                remove_tree(target)
            taken.add(name)
            if is_folder:
                (folder / name).mkdir(exist_ok=True)
                modes[folder / name] = stat.S_IMODE(status.st_mode)
                pending.append((Path(entry), folder / name, in_repository))
            elif entry.is_symlink():
                os.symlink(os.readlink(entry), target)
                links.append(folder / name)
            elif entry.is_file():
                copy_bytes(entry.path, target, status, look)
        if is_repository:
            for name in _FOLDERS_GIT_DROPS:
                (folder / name).mkdir(parents=True, exist_ok=True)
    return links
