"""Finding a checkout's history without git, which refuses a repository of another owner."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner.git.untrusted import small_text


def history_and_twins(folder: Path) -> tuple[list[Path], list[Path]]:
    """Where git keeps any repository around a folder, and that folder's place in each worktree."""
    history: list[Path] = []
    twins: list[Path] = []
    for top in (folder, *folder.parents):
        if not (found := git_folders_of(top)):
            continue
        own, common = found
        entries = [top / ".git", *_worktree_entries(common)]
        history += [own, common, *entries, *_borrowed_from(common)]
        twins += (each.parent / folder.relative_to(top) for each in entries)
    return history, twins


def git_folders_of(top: Path) -> tuple[Path, Path] | None:
    """A working tree's own git folder and the one that it shares. None if `top` is no such tree."""
    if not os.path.lexists(entry := top / ".git"):
        return None
    pointer = small_text(entry.resolve()).removeprefix("gitdir:").strip()
    own = top / pointer if pointer else entry
    if not os.path.exists(own / "HEAD"):
        return None
    return own, (own / small_text(own / "commondir")).resolve()


def _worktree_entries(common: Path) -> Iterator[Path]:
    if common.name == ".git":
        yield common
    for pointer in common.glob("worktrees/*/gitdir"):
        if named := small_text(pointer):
            yield pointer.parent / named


def _borrowed_from(common: Path) -> Iterator[Path]:
    lines = small_text(common / "objects/info/alternates").splitlines()
    return (common / "objects" / line for line in lines if line and not line.startswith("#"))
