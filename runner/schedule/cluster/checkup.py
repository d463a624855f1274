"""Whether a worker is fit for a night at all: its cellrun, and what `cellrun doctor` finds."""

import hashlib
import json
import subprocess
from pathlib import Path

from runner import __version__
from runner.git.operator import runner_commit
from runner.harness.table import HARNESSES
from runner.util.errors import UserError
from runner.util.python import PACKAGE, own_command
from runner.util.text import decode, one_line
from runner.util.trees import files_below

TIME_FOR_THE_DOCTOR = 600.0


def installed_build() -> str:
    """Two installs of one version may come from different commits, so this digests the code."""
    digest = hashlib.sha256()
    for path in sorted(it for it in files_below(Path(PACKAGE)) if it.suffix == ".py"):
        digest.update(bytes(path.relative_to(PACKAGE)) + b"\0" + path.read_bytes() + b"\0")
    return f"{__version__} (code {digest.hexdigest()[:10]})"


def commit_in_words() -> str:
    return f" from commit {commit[:10]}" if (commit := runner_commit()) else ""


def broken_clis(corpus: Path) -> dict[str, str]:
    """What is wrong with each. Raises a `UserError` for a problem that no cell could get round.

    Isolation and logins depend on a night's policy, so they are left to each cell's demands.
    """
    argv = own_command("runner.cli", "doctor", "--json", "--corpus", str(corpus))
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIME_FOR_THE_DOCTOR,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UserError("`cellrun doctor` does not finish there") from None
    if not done.stdout:
        raise UserError(f"`cellrun doctor` fails there: {one_line(decode(done.stderr)[-300:])}")
    broken: dict[str, str] = {}
    for found in (it for it in json.loads(done.stdout)["checks"] if it["health"] == "problem"):
        subject, _, part = found["check"].partition(" ")
        text = f"`cellrun doctor` finds a problem with {found['check']}: "
        text += one_line(found["detail"].partition("\n")[0], 300)
        if subject in HARNESSES and part != "login":
            broken.setdefault(subject, text)
        elif subject not in (*HARNESSES, "isolation"):
            raise UserError(text)
    return broken
