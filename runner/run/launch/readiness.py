"""The last free checks, made in the cell's real environment before any step or seat."""

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass

import anyio

from runner.cell.owner import Owner
from runner.cell.scan import Role, Route, Script
from runner.evidence.events import Payer
from runner.evidence.verdict import Reason
from runner.harness.base import Harness
from runner.judge.breakage import missing_programs
from runner.provider.base import Login
from runner.run.log import Faults, RunLog
from runner.run.plan import Plan
from runner.sandbox.jobs import Spawner
from runner.spec import shell
from runner.util.errors import UserError
from runner.util.text import decode, one_line
from runner.world.environment import Environment

RUNTIMES = {
    **dict.fromkeys(
        ("node", "npm", "npx", "bun", "deno", "python", "python3", "perl", "ruby", "php", "cargo"),
        "--version",
    ),
    **dict.fromkeys(("jq", "yq", "rg", "git", "make", "sqlite3", "shellcheck"), "--version"),
    "go": "version",
    "java": "-version",
    "uuidgen": "",
}
"""Programs whose absence would be scored as the team's failure, with a free call of each."""

_TIME_TO_ANSWER = 60.0


@dataclass
class Readiness:
    _plan: Plan
    _environment: Environment
    _spawner: Spawner
    _log: RunLog
    _faults: Faults

    async def check(self, logins: Mapping[Harness, Login], facts: dict[str, str]) -> None:
        """Fills in each harness's `facts`. Raises a `UserError` if this machine lacks something."""
        plan = self._plan
        for name in (name for name, cli in plan.clis.items() if cli is None):
            how = plan.cell.harnesses[name].how_to_install()
            detail = f"`{name}` is not on PATH; install it with `{how}`"
            self._faults.fail(Reason.MISSING_CLI, detail)
        async with anyio.create_task_group() as checks:
            for program, place in runtimes_of(plan).items():
                checks.start_soon(self._check_runtime, program, place)
            for name in plan.clis:
                own = [it for it in logins if it.name == name] or [plan.cell.harnesses[name]]
                for harness in own:
                    checks.start_soon(self._check_harness, harness, logins.get(harness), facts)
        path = self._environment.common["PATH"]
        for problem in missing_programs(plan.cell, plan.scan.judging(plan.cell), path):
            raise problem

    async def _check_runtime(self, program: str, place: str) -> None:
        code, said = await self._call(f"{program} {RUNTIMES[program]}")
        if code != 0:
            raise UserError(
                f"{place}: `{program}` does not work in the cell's environment: "
                f"{one_line(said, 300)}",
                "install it; if it needs a variable of yours, name it in `pass-env` in cellrun.kdl",
            )

    async def _check_harness(
        self, harness: Harness, login: Login | None, facts: dict[str, str]
    ) -> None:
        direct = (it for it in self._plan.scan.launches if it.route is Route.DIRECT)
        found = [it for it in direct if it.launch.harness == harness.name and it.script.owner]

        async def call(args: tuple[str, ...]) -> tuple[int | None, str]:
            return await self._call(
                shlex.join([harness.name, *args]), found[0].script.owner if found else None
            )

        if harness.facts_args:
            facts[harness.name] = (await call(harness.facts_args))[1]
        if login:
            code, said = await call(check) if (check := harness.login_check(login)) else (0, "")
            if code in (126, 127):
                detail = f"`{harness.name}` does not start in the sandbox: {one_line(said, 300)}"
                self._faults.abort(Reason.MISSING_CLI, detail)
                return
            if code != 0:
                detail = f"{harness.label} does not accept the login ({login.source})"
                detail += f": {one_line(said, 300)}; {harness.how_to_log_in}"
                self._faults.abort(Reason.LOGIN, detail)
                return
            self._log.emit(Payer(harness.label, login.kind, login.description))
        confined = next((each for each in found if each.launch.own_sandbox), None)
        if confined and harness.sandbox_check and confined.script.role is Role.SEAT:
            code, said = await call(harness.sandbox_check)
            if code != 0:
                raise UserError(
                    f"{confined.script.path}:{confined.line}: this launch needs {harness.label}'s "
                    f"own sandbox, which does not work here: {one_line(said, 300)}",
                    "use a host with bubblewrap that allows nested user namespaces, or "
                    f"launch the seat with {harness.unconfined_flag}",
                )

    async def _call(self, script: str, owner: Owner | None = None) -> tuple[int | None, str]:
        seat = next((it.id for it in self._plan.cell.seats if Owner(it.id) == owner), ".steps")
        home = self._environment.home(seat)
        command = self._environment.command(script, owner or Owner(""), home)
        code, output = await self._spawner.output_of(command, _TIME_TO_ANSWER)
        return code, decode(self._log.redactor.data(output))


def require_programs(plan: Plan, path: str) -> None:
    """The part of the readiness checks that needs no run: whether each program is there at all."""
    for program, place in runtimes_of(plan).items():
        if not shutil.which(program, path=path):
            raise UserError(
                f"{place}: {plan.cell.label} needs `{program}`, which is not on PATH",
                "install it, or leave this cell out",
            )


def runtimes_of(plan: Plan) -> dict[str, str]:
    """A cell that sets its own PATH may bring or install any runtime."""
    declared = [seat.env for seat in plan.cell.seats] + [step.env for step in plan.cell.steps]
    return {} if any("PATH" in env for env in declared) else needed_runtimes(plan.scan.scripts)


def needed_runtimes(scripts: tuple[Script, ...]) -> dict[str, str]:
    """Each runtime with the first place that calls it. One that a script looks for is optional."""
    needed: dict[str, str] = {}
    optional: set[str] = set()
    for script in scripts:
        if script.role is Role.FIXTURE or not script.owner:
            continue
        optional |= shell.looked_for(script.text) | shell.functions(script.text)
        for call in shell.calls(script.text):
            if call.words[0] in RUNTIMES:
                line = script.first_line + call.line - 1
                needed.setdefault(call.words[0], f"{script.path}:{line}")
    return {program: place for program, place in needed.items() if program not in optional}
