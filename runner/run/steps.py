"""Run steps, and the scripts that a probe puts around the team."""

import os
import shlex
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from runner.cell.model import Step
from runner.cell.owner import Owner
from runner.evidence.events import StepEnded, StepRetried, WorkspaceCreated
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.run.capture import KEPT_END, tail_of
from runner.run.log import Faults, RunLog
from runner.run.network.failures import lacks_network
from runner.run.outcome import Outcome, unrun_step
from runner.run.plan import Plan
from runner.sandbox.jobs import Command, Spawner
from runner.util.durations import format_duration
from runner.util.files import is_inside
from runner.util.text import decode, read_text
from runner.world.environment import Environment

SIGNALLED = -1
_TIME_FOR_A_SCRIPT = 120.0


@dataclass
class Steps:
    _plan: Plan
    _environment: Environment
    _spawner: Spawner
    _log: RunLog
    _faults: Faults

    async def run(self, outcome: Outcome, deadline: float) -> bool:
        """Whether they finished in time. A team is never started on a failed step."""
        for step in self._plan.cell.steps:
            started, code = time.monotonic(), None
            with outcome.clock.until(deadline):
                code = await self._with_retries(step, outcome.step_exits)
            exit_code = outcome.step_exits[step.exit_variable] = SIGNALLED if code is None else code
            self._capture(step, "exit").write_text(str(exit_code), encoding="utf-8")
            result = self._result(step, code, time.monotonic() - started)
            outcome.results[result.id] = result
            self._log.emit(StepEnded(step.label, exit_code, result.signal))
            if self._plan.cell.seats and (code is None or not (result.passed or result.signal)):
                detail = f"the step `{step.label}` failed: {result.detail}"
                self._faults.fail(Reason.STEP_FAILED, detail)
            if code is None:
                return False
        return True

    async def try_script(self, script: Path) -> tuple[int | None, str]:
        """Run a script that the team cannot see, in the catalog. Gives its exit code and output."""
        environment, home = self._environment, self._environment.home()
        text = shlex.join(["bash", "-c", read_text(script, 100_000), script.name])
        given = {"ST_ROOT": str(environment.catalog)}
        command = environment.command(text, Owner.step(script.name), home, given=given)
        code, output = await self._spawner.output_of(command, _TIME_FOR_A_SCRIPT)
        return code, tail_of(output)

    async def run_script(self, script: Path) -> None:
        code, said = await self.try_script(script)
        if code != 0:
            ending = "timed out" if code is None else f"exited {code}"
            self._faults.fail(Reason.STEP_FAILED, f"{script.name} {ending}: {said}")

    async def _with_retries(self, step: Step, exits: Mapping[str, int]) -> int:
        catalog = self._environment.catalog
        command = self._environment.command(
            step.command,
            step.owner,
            self._environment.home(),
            cwd=workspace(catalog, step.workspace, step.owner, self._log, self._faults),
            given={"RUNS_DIR": str(catalog / ".runs")}
            | {k: str(code) for k, code in exits.items()},
            declared=step.env,
        )
        env = {name: value for name, value in command.env.items() if name not in step.unset}
        command = replace(command, env=env)
        for _ in range(step.attempts - 1):
            if (code := await self._attempt(step, command)) == (step.required_exit or 0):
                return code
            self._log.emit(StepRetried(step.label, code))
            await anyio.sleep(step.interval)
        return await self._attempt(step, command)

    async def _attempt(self, step: Step, command: Command) -> int:
        """Output goes to files, because what the step leaves running may hold it open."""
        stdout, stderr = self._capture(step, "out"), self._capture(step, "err")
        with stdout.open("wb") as out, stderr.open("wb") as err:
            job = await self._spawner.start(command, stdout=out.fileno(), stderr=err.fileno())
        try:
            return max(await job.wait(), SIGNALLED)
        except anyio.get_cancelled_exc_class():
            await job.end()
            raise

    def _result(self, step: Step, code: int | None, seconds: float) -> JudgeResult:
        (logs := self._environment.catalog / "logs").mkdir(exist_ok=True)
        with (logs / f"{step.label}.log").open("w+b") as log:
            for stream in ("out", "err"):
                if (path := self._capture(step, stream)).is_file():
                    with path.open("rb") as part:
                        shutil.copyfileobj(part, log)
            log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_END))
            end = self._log.redactor.data(log.read())
        late = f"timed out after {format_duration(self._plan.cell.timeout)}"
        state = JudgeState.PASSED if code == step.required_exit else JudgeState.FAILED
        is_cut_off = code not in (0, step.required_exit) and lacks_network(decode(end))
        cause = f", for want of a network{self._way_out()}" if is_cut_off else ""
        return replace(
            unrun_step(step),
            state=JudgeState.ERROR if code is None else state,
            detail=(late if code is None else f"exit {code}") + cause,
            exit_code=code,
            output_tail=tail_of(end),
            seconds=round(seconds, 3),
        )

    def _way_out(self) -> str:
        if self._plan.hermetic:
            return ", which `hermetic` closes; make it a `setup` step, or `allow` its host"
        return ", which --real-cli closes; make it a `setup` step" if self._plan.is_offline else ""

    def _capture(self, step: Step, suffix: str) -> Path:
        (folder := self._environment.catalog / ".runs").mkdir(exist_ok=True)
        return folder / f"{step.label}.{suffix}"


def workspace(catalog: Path, relative: str, owner: Owner, log: RunLog, faults: Faults) -> Path:
    if not is_inside(folder := catalog / relative, catalog):
        faults.fail(Reason.STEP_FAILED, f"a link leads the workspace of {owner} out of the catalog")
    if not folder.exists():
        # Git keeps no empty folder, so a fixture cannot hold an empty workspace.
        folder.mkdir(parents=True)
        log.emit(WorkspaceCreated(str(owner), relative))
    return folder
