"""A cell's steps, run to set up the world of a team that the daemon keeps running."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from runner.cell.model import Cell, SetupStep, Step
from runner.daemon.catalog import Catalog, CatalogTarget
from runner.daemon.cell.launching import OUTER_ENV
from runner.harness.table import HARNESSES
from runner.sandbox import processes
from runner.spec.discovery import Declarations
from runner.spec.expand import expand
from runner.util.durations import format_duration
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import decode, quoted
from runner.world.environment import make_home, manager_folders

_MARK = "CELLRUN_STEP_OF"
"""Holds the catalog in a step's environment, by which what the step left running is recognised."""
_NAMES_SETTINGS = re.compile(
    rf"HOME|GIT_CONFIG_GLOBAL|(XDG|{'|'.join(HARNESSES).upper()})\w*_(HOME|CONFIG|CONFIG_DIR)"
)
_SIGNALLED = -1
_SHOWN_LINES = 10
_SHOWN_BYTES = 2000


def run_steps(target: CatalogTarget, cell: Cell, say: Callable[[str], None]) -> None:
    """Raises a `UserError` at the first that fails.

    A setup runs here as a plain step. This world lasts, so it must not link to a cache.
    """
    if not (cell.setups or cell.steps):
        return
    env = _environment(target)
    try:
        for setup in cell.setups:
            _run_within(setup.timeout, target.root, [_as_step(setup)], env, say)
        _run_within(cell.timeout, target.root, cell.steps, env, say)
    except BaseException:
        end_leftovers(target)
        raise


def _run_within(
    limit: float, root: Path, steps: Sequence[Step], env: dict[str, str], say: Callable[[str], None]
) -> None:
    deadline = time.monotonic() + limit
    for step in steps:
        say(f"step {step.label}")
        code = _with_retries(root, step, env, deadline)
        env[step.exit_variable] = str(_SIGNALLED if code is None else code)
        _capture(root, step, "exit").write_text(env[step.exit_variable], "utf-8")
        if code is None or step.required_exit not in (None, code):
            raise _failure(root, limit, step, code)


def _as_step(setup: SetupStep) -> Step:
    return Step(
        label=f"setup-{setup.label}",
        command=setup.command,
        workspace=setup.workspace,
        env=setup.env,
        unset=(),
        attempts=1,
        interval=0,
        required_exit=0,
        place=setup.place,
        command_place=setup.place,
    )


def end_leftovers(target: CatalogTarget) -> None:
    """End what the steps of this world have left running, such as a server."""
    processes.end_groups(processes.environments_with({_MARK: str(target.root)}))


def _environment(target: CatalogTarget) -> dict[str, str]:
    """Steps are written for a home of their own, and may overwrite what is in it."""
    home = make_home(target.private / "homes/.steps", "steps", os.environ)
    env = dict(Catalog(target, Declarations()).environment)
    outer = {name: env.pop(name) for name in [*filter(_NAMES_SETTINGS.fullmatch, env)]}
    return (
        manager_folders(os.environ)
        | env
        | {
            "HOME": str(home),
            "XDG_STATE_HOME": str(target.root / "state"),
            "RUNS_DIR": str(target.root / ".runs"),
            OUTER_ENV: json.dumps({"XDG_STATE_HOME": None} | outer),
            _MARK: str(target.root),
        }
    )


def _with_retries(root: Path, step: Step, common: Mapping[str, str], deadline: float) -> int | None:
    """The last exit code, or None if the time ran out."""
    if not is_inside(cwd := root / step.workspace, root):
        raise UserError(f"a link leads the workspace of the step `{step.label}` out of {root}")
    cwd.mkdir(parents=True, exist_ok=True)
    env = {**common, **{name: expand(value, common) for name, value in step.env.items()}}
    env = {name: value for name, value in env.items() if name not in step.unset}
    for _ in range(step.attempts - 1):
        if (code := _attempt(root, step, cwd, env, deadline)) in (None, step.required_exit or 0):
            return code
        time.sleep(max(0, min(step.interval, deadline - time.monotonic())))
    return _attempt(root, step, cwd, env, deadline)


def _attempt(
    root: Path, step: Step, cwd: Path, env: Mapping[str, str], deadline: float
) -> int | None:
    """Output goes to files, because what the step leaves running may hold it open."""
    with (
        _capture(root, step, "out").open("wb") as out,
        _capture(root, step, "err").open("wb") as err,
    ):
        process = subprocess.Popen(
            [shutil.which("sh") or "/bin/sh", "-c", step.command],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    try:
        return max(process.wait(deadline - time.monotonic()), _SIGNALLED)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.returncode is None:
            processes.end_groups([process.pid])
            process.poll()


def _failure(root: Path, limit: float, step: Step, code: int | None) -> UserError:
    late = f"timed out after {format_duration(limit)}"
    ending = late if code is None else f"exited {code}, not {step.required_exit}"
    lines = []
    for stream in ("out", "err"):
        with contextlib.suppress(OSError), _capture(root, step, stream).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _SHOWN_BYTES))
            lines += quoted(decode(file.read()))[-_SHOWN_LINES:]
    return UserError(
        "\n".join(
            [f"{step.place}: the step `{step.label}` {ending}, so no seat was started", *lines]
        ),
        f"its output is in {root / '.runs'}. Mend the cause and run `cellrun up` again, which "
        "starts from a fresh copy",
    )


def _capture(root: Path, step: Step, suffix: str) -> Path:
    (folder := root / ".runs").mkdir(exist_ok=True)
    return folder / f"{step.label}.{suffix}"
