"""Asking git about the operator's own repositories. A team's repository is never read this way:
its configuration can run commands, so judges read it from inside their mask."""

import os
import subprocess
from pathlib import Path


def git(folder: Path, *args: str) -> str | None:
    """The output of a git command, or None if it failed or there is no git."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env | {"GIT_OPTIONAL_LOCKS": "0"},
            check=False,
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None
