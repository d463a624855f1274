"""Which source a run came from."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path

from runner.git.operator import git
from runner.util.python import PACKAGE


def source_state(cell_folder: Path) -> tuple[str | None, bool]:
    """The commit that the cell's repository is at, and whether the cell differs from it."""
    status = git(cell_folder, "status", "--porcelain=v2", "--branch", "--", ".") or ""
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
