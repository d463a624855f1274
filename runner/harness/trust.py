"""The folders that a CLI must trust before it works in one."""

from pathlib import Path

from runner.git.untrusted import small_text
from runner.util.files import is_inside


def folders_to_trust(workspace: Path, top: Path) -> list[Path]:
    """The CLIs key trust on the folder, its repository, or that repository's main worktree."""
    real = workspace.resolve()
    folders = [real, *(parent for parent in real.parents if is_inside(parent, top))]
    for folder in list(folders):
        if pointer := small_text(folder / ".git").removeprefix("gitdir:").strip():
            folders += (folder / pointer).resolve().parents[1:3]
    return list(dict.fromkeys(folders))
