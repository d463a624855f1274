"""Run steps, and the scripts that a probe puts around the team."""

from __future__ import annotations

import os
import shlex
import shutil
import time
from dataclasses import replace
from pathlib import Path

import anyio

from runner.cell.model import Step
from runner.cell.scan import step_owner
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.run.capture import KEPT_END, tail_of
from runner.run.rig import Rig
from runner.sandbox.jobs import Command, Spawner
from runner.util.durations import format_duration
from runner.util.files import is_inside
from runner.util.text import read_text

SIGNALLED = -1

_TIME_FOR_A_SCRIPT = 120.0


async def run_steps(rig: Rig, spawner: Spawner, deadline: float) -> bool:
    """Whether they finished in time. A team is never started on a failed step."""
    for step in rig.cell.steps:
        started, code = time.monotonic(), None
        with anyio.CancelScope(deadline=deadline):
            code = await _with_retries(rig, spawner, step)
        result = _record(rig, step, code, time.monotonic() - started)
        if rig.cell.seats and (code is None or not (result.passed or result.signal)):
            rig.fail(Reason.STEP_FAILED, f"the set-up step `{step.label}` failed: {result.detail}")
        if code is None:
            return False
    return True


def unrun_step(step: Step) -> JudgeResult:
    """Each step without `allow-nonzero` is a gating judge."""
    name = f"step:{step.label} exit {step.required_exit or 0}"
    optional = step.required_exit is None
    return JudgeResult(step_owner(step.label), name, JudgeState.NOT_RUN, "not run", signal=optional)


async def run_script(rig: Rig, spawner: Spawner, script: Path) -> tuple[int | None, str]:
    """Run a script that the team cannot see, in the catalog. Gives its exit code and output."""
    text = shlex.join(["bash", "-c", read_text(script, 100_000), script.name])
    given = {"ST_ROOT": str(rig.catalog)}
    command = rig.shell(text, step_owner(script.name), rig.home(".steps"), given=given)
    output = bytearray()
    code = await spawner.run(command, _TIME_FOR_A_SCRIPT, output.extend)
    return code, tail_of(bytes(output))


async def run_variation(rig: Rig, spawner: Spawner, script: Path | None) -> None:
    if script:
        code, said = await run_script(rig, spawner, script)
        if code != 0:
            ending = "timed out" if code is None else f"exited {code}"
            rig.fail(Reason.STEP_FAILED, f"{script.name} {ending}: {said}")


def workspace(rig: Rig, relative: str, owner: str) -> Path:
    folder = rig.catalog / relative
    if not is_inside(folder, rig.catalog):
        rig.fail(Reason.STEP_FAILED, f"a link leads the workspace of {owner} out of the catalog")
    if not folder.exists():
        # Git keeps no empty folder, so a fixture cannot hold an empty workspace.
        folder.mkdir(parents=True)
        rig.log.emit("workspace-created", owner=owner, path=relative)
    return folder


async def _with_retries(rig: Rig, spawner: Spawner, step: Step) -> int:
    owner = step_owner(step.label)
    exits = {name: str(code) for name, code in rig.outcome.step_exits.items()}
    command = rig.shell(
        step.command,
        owner,
        rig.home(".steps"),
        cwd=workspace(rig, step.workspace, owner),
        given={"RUNS_DIR": str(rig.catalog / ".runs"), **exits},
        declared=step.env,
    )
    command = replace(command, env={k: v for k, v in command.env.items() if k not in step.unset})
    for _ in range(step.attempts - 1):
        if (code := await _attempt(rig, spawner, step, command)) == (step.required_exit or 0):
            return code
        rig.log.emit("step-retry", label=step.label, exit=code)
        await anyio.sleep(step.interval)
    return await _attempt(rig, spawner, step, command)


async def _attempt(rig: Rig, spawner: Spawner, step: Step, command: Command) -> int:
    """Output goes to files, because what the step leaves running may hold it open."""
    with _capture(rig, step, "out").open("wb") as out, _capture(rig, step, "err").open("wb") as err:
        job = await spawner.start(command, stdout=out.fileno(), stderr=err.fileno())
    try:
        return max(await job.wait(), SIGNALLED)
    except anyio.get_cancelled_exc_class():
        await job.end()
        raise


def _record(rig: Rig, step: Step, code: int | None, seconds: float) -> JudgeResult:
    exit_code = SIGNALLED if code is None else code
    _capture(rig, step, "exit").write_text(str(exit_code), encoding="utf-8")
    (rig.catalog / "logs").mkdir(exist_ok=True)
    with (rig.catalog / "logs" / f"{step.label}.log").open("w+b") as log:
        for stream in ("out", "err"):
            if (path := _capture(rig, step, stream)).is_file():
                with path.open("rb") as part:
                    shutil.copyfileobj(part, log)
        log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_END))
        tail = tail_of(rig.redactor.data(log.read()))
    late = f"timed out after {format_duration(rig.cell.timeout)}"
    state = JudgeState.PASSED if code == step.required_exit else JudgeState.FAILED
    result = replace(
        unrun_step(step),
        state=JudgeState.ERROR if code is None else state,
        detail=late if code is None else f"exit {code}",
        exit_code=code,
        output_tail=tail,
        seconds=round(seconds, 3),
    )
    rig.outcome.step_exits[step.exit_variable] = exit_code
    rig.outcome.results[result.id] = result
    rig.log.emit("step", label=step.label, exit=exit_code, allow_nonzero=result.signal)
    return result


def _capture(rig: Rig, step: Step, suffix: str) -> Path:
    (rig.catalog / ".runs").mkdir(exist_ok=True)
    return rig.catalog / ".runs" / f"{step.label}.{suffix}"
