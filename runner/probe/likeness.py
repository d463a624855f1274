"""A world without what differs between any two runs, to tell whether a probe changed it."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from runner.cell.digests import LITTER, file_digest
from runner.cell.grammar.judges import Rules
from runner.cell.grammar.rubric import Rubric
from runner.cell.model import Cell
from runner.evidence.folder import RunFolder
from runner.evidence.messages import read_deliveries
from runner.evidence.trajectories import read_trajectories
from runner.git.repository import Repository, is_git_folder
from runner.util.trees import files_below, walk

LARGEST_TEXT = 1 << 20

_MESSAGE_NAME = re.compile(r"\b\d{13}-[0-9a-z]{6}\b")
_HEX = re.compile(r"\b[0-9a-f]{7,64}\b")
_GIT_SETTINGS = ("HEAD", "config", "hooks", "info")


def entries(world: Path, ignored: tuple[str, ...] = ()) -> Iterator[Path]:
    """Each file, link and empty folder. A git folder is one entry."""
    for parent, folders, files in walk(world):
        here = Path(parent)
        if not folders and not files:
            yield here
        skipped = (*LITTER, *(ignored if here == world else ()))
        whole = [n for n in folders if (here / n).is_symlink() or is_git_folder(here / n)]
        yield from (here / name for name in sorted((*files, *whole)) if name not in skipped)
        folders[:] = sorted(name for name in folders if name not in (*skipped, *whole))


def exact(world: Path) -> dict[str, str]:
    """Every file and link by its path, those of git too."""
    found = (path for path in files_below(world) if path.is_symlink() or path.is_file())
    return {
        str(p.relative_to(world)): f"link:{p.readlink()}" if p.is_symlink() else file_digest(p)
        for p in sorted(found, key=str)
    }


def likeness(run: RunFolder, cell: Cell) -> str:
    """Equal for two runs that did the same, whatever their times, paths and commit ids."""
    world, root = run.world, str(run.scratch_root)
    screens = {world / "logs" / f"{seat.id}.log" for seat in cell.seats}
    paths = [path for path in entries(world, ("pty",)) if path not in screens]
    repositories = [path for path in paths if not path.is_symlink() and is_git_folder(path)]
    commits = {c[:7] for each in repositories for c in _git(each, "rev-list", "--all").split()}

    def steady(text: str) -> str:
        text = _MESSAGE_NAME.sub("<message>", text.replace(root, "<root>"))
        text = _HEX.sub(lambda m: "#" * len(m[0]) if m[0][:7] in commits else m[0], text)
        return hashlib.sha256(ascii(text).encode()).hexdigest()

    def describe(path: Path) -> str:
        if path.is_symlink():
            return steady(os.readlink(path))
        if path in repositories:
            settings = (e for name in _GIT_SETTINGS for e in (path / name, *entries(path / name)))
            return steady(_history(path) + "".join(describe(each) for each in settings))
        if not path.is_file():
            return ""
        status = path.stat()
        small = status.st_size <= LARGEST_TEXT
        content = steady(os.fsdecode(path.read_bytes())) if small else file_digest(path)
        return f"{status.st_mode:o} {content}"

    files = sorted((steady(str(path.relative_to(world))), describe(path)) for path in paths)
    mail = [(each.to, steady(each.message.raw)) for each in read_deliveries(run.messages)]
    return steady(ascii([files, mail, [steady(each) for each in _conduct(run, cell)]]))


def _conduct(run: RunFolder, cell: Cell) -> Iterator[str]:
    """Any other script runs other commands, so they count only where a judge may read them."""
    if any(isinstance(judge.check, Rules | Rubric) for judge in cell.judges):
        for trajectory in read_trajectories(run, (seat.id for seat in cell.seats)):
            yield from (trajectory.seat, trajectory.report)
            yield from (command for _, use in trajectory.tool_uses() for command in use.commands)


def _history(repository: Path) -> str:
    log = _git(repository, "log", "--all", "--topo-order", "--format=%T %P %an %ae %cn %ce %D %B")
    return log + _git(repository, "ls-files", "--stage", "-v")


def _git(repository: Path, *args: str) -> str:
    return Repository(repository).maybe(*args) or ""
