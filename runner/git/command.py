"""Running git. No other module starts it."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from runner.util.errors import UserError
from runner.util.text import one_line


class GitError(UserError):
    """Git refused. `said` is its own words."""

    def __init__(self, folder: Path, said: str) -> None:
        super().__init__(f"{folder}: git failed: {one_line(said, 400)}")
        self.said = said.strip()


def run_git(
    folder: Path,
    args: Sequence[str],
    env: Mapping[str, str],
    *,
    given: bytes = b"",
    into: IO[bytes] | None = None,
    ok: int = 0,
) -> subprocess.CompletedProcess[bytes]:
    """Output goes `into` a file if there is one. Any exit code but 0 and `ok` is a `GitError`."""
    try:
        done = subprocess.run(
            ["git", "-C", folder, *args],
            input=given,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**env, "GIT_OPTIONAL_LOCKS": "0"},
            check=False,
        )
    except OSError as error:
        raise UserError("git is not on PATH", "install git") from error
    if done.returncode not in (0, ok):
        raise GitError(folder, os.fsdecode(done.stderr))
    return done
