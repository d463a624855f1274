"""The commands and hooks that the runner supplies to a cell."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.python import shim

HOOK_SCRIPTS = [
    name
    for it in HARNESSES.values()
    if it.contract.in_st2s_set
    for name in it.hook_scripts.values()
]


def install_tools(folder: Path) -> None:
    """`st2`, `pty`, and an `sh` with `pipefail` if the host's has none."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("st2", "pty"):
        write_atomic(folder / name, shim(f"runner.tools.{name}"), mode=0o755)
    if not os.access(folder / "st2", os.X_OK):
        raise UserError(f"programs cannot run from {folder}", "use a disk not mounted noexec")
    if not (folder / "sh").is_symlink():
        (folder / "sh").symlink_to(_shell_with_pipefail())


def install_launchers(folder: Path, broker: Path, names: Iterable[str]) -> None:
    """A command for each harness, which asks the socket `broker` what to become."""
    for name in names:
        write_atomic(folder / name, shim("runner.tools.launcher", str(broker), name), mode=0o755)


def install_refusals(folder: Path, names: Iterable[str], why: str) -> None:
    """For agent CLIs that must not start, however one comes to be called. `why` may hold `{}`."""
    for name in names:
        said = f"cellrun: {why.format(name)}"
        write_atomic(folder / name, f"#!/bin/sh\necho '{said}' >&2\nexit 127\n", mode=0o755)


def hook_script(name: str) -> str:
    return shim("runner.tools.hook_scripts", name)


def install_hooks(folder: Path, launched: Iterable[Harness] = ()) -> None:
    """st2's set, and those of any other harness that will be launched."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in {*HOOK_SCRIPTS, *(name for it in launched for name in it.hook_scripts.values())}:
        write_atomic(folder / name, hook_script(name), mode=0o755)


@functools.cache
def _shell_with_pipefail() -> str:
    trial = subprocess.run(["/bin/sh", "-c", "set -o pipefail"], capture_output=True, check=False)
    return "/bin/sh" if trial.returncode == 0 else shutil.which("bash") or "/bin/sh"
