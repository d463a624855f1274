"""Asking git about the operator's own repositories, with the operator's settings."""

import os
from pathlib import Path

from runner.git.command import run_git
from runner.util.errors import UserError


def git(folder: Path, *args: str) -> str | None:
    """The output of a git command, or None if it failed or there is no git."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return os.fsdecode(run_git(folder, args, env).stdout).removesuffix("\n")
    except UserError:
        return None
