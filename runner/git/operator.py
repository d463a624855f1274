"""Asking git about the operator's own repositories, with the operator's settings."""

import functools
import json
import os
import re
from pathlib import Path

from runner.git.command import run_git
from runner.util.errors import UserError
from runner.util.python import PACKAGE


def git(folder: Path, *args: str) -> str | None:
    """The output of a git command, or None if it failed or there is no git."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return os.fsdecode(run_git(folder, args, env).stdout).removesuffix("\n")
    except UserError:
        return None


def source_state(path: Path) -> tuple[str | None, bool]:
    """The commit that the repository is at, and whether this folder or file differs from it."""
    folder, name = (path, ".") if path.is_dir() else (path.parent, f":(literal){path.name}")
    status = git(folder, "status", "--porcelain=v2", "--branch", "--", name) or ""
    commit = re.search(r"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
    changed = any(not line.startswith("#") for line in status.splitlines())
    return (commit[1], changed) if commit else (None, True)


@functools.cache
def runner_commit() -> str | None:
    """The commit of the checkout that cellrun runs from, or that it was installed from."""
    beside = Path(PACKAGE).parent
    if (beside / ".git").exists():
        return git(beside, "rev-parse", "HEAD")
    for note in beside.glob("cellrun-*.dist-info/direct_url.json"):
        commit: str | None = json.loads(note.read_bytes()).get("vcs_info", {}).get("commit_id")
        return commit
    return None
