"""From a cell's fixtures to a fresh catalog."""

import shutil
import stat
from pathlib import Path

from runner.cell.digests import LITTER
from runner.cell.model import Cell
from runner.util.files import is_inside, remove_tree

_FOLDERS_GIT_DROPS = ("objects", "refs/heads", "refs/tags")


def build_world(cell: Cell, catalog: Path) -> None:
    """Copy each fixture in order, later ones over earlier ones, with each `_git` as `.git`."""
    modes: dict[Path, int] = {}
    for copy in cell.copies:
        links = _overlay(copy.source, catalog, modes)
        # Each fixture's links were checked on loading, but two fixtures can combine to lead out.
        if stray := next((link for link in links if not is_inside(link, catalog)), None):
            name = stray.relative_to(catalog)
            raise copy.place.error(f"the link {name} leads out of the catalog")
    for folder, mode in sorted(modes.items(), reverse=True):
        if folder.is_dir() and not folder.is_symlink():
            folder.chmod(mode)


def _overlay(fixture: Path, catalog: Path, modes: dict[Path, int]) -> list[Path]:
    links = []
    pending = [(fixture, catalog, False)]
    while pending:
        source, folder, in_repository = pending.pop()
        is_repository = folder.name.endswith(".git") and (source / "HEAD").is_file()
        in_repository |= is_repository
        for entry in source.iterdir():
            if entry.name in LITTER:
                continue
            target = folder / (".git" if entry.name == "_git" and not in_repository else entry.name)
            mode = entry.lstat().st_mode
            if target.is_symlink() or not (stat.S_ISDIR(mode) and target.is_dir()):
                remove_tree(target)
            if stat.S_ISDIR(mode):
                target.mkdir(exist_ok=True)
                modes[target] = stat.S_IMODE(mode)
                pending.append((entry, target, in_repository))
            elif stat.S_ISLNK(mode):
                target.symlink_to(entry.readlink())
                links.append(target)
            elif stat.S_ISREG(mode):
                shutil.copy(entry, target)
        if is_repository:
            for name in _FOLDERS_GIT_DROPS:
                (folder / name).mkdir(parents=True, exist_ok=True)
    return links
