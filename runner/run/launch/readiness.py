"""The last free checks, made in the cell's real environment before any step or seat."""

from __future__ import annotations

import re
import shlex

import anyio

from runner.cell.scan import Role, Script
from runner.evidence.verdict import Reason
from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.run.launch.broker import LaunchBroker
from runner.run.rig import Rig
from runner.sandbox.jobs import Spawner
from runner.spec import shell
from runner.util.errors import UserError
from runner.util.text import one_line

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


def require_clis(rig: Rig) -> None:
    for name, cli in rig.plan.clis.items():
        if cli is None:
            fix = HARNESSES[name].how_to_install()
            rig.fail(Reason.MISSING_CLI, f"`{name}` is not on PATH; install it with `{fix}`")


async def check_readiness(rig: Rig, broker: LaunchBroker, spawner: Spawner) -> None:
    """Raises a `UserError` for a machine that cannot run this cell."""
    async with anyio.create_task_group() as checks:
        for program, place in needed_runtimes(rig.plan.scan.scripts, _provided(rig)).items():
            checks.start_soon(_check_runtime, rig, spawner, program, place)
        for name in rig.plan.clis:
            checks.start_soon(_check_harness, rig, broker, spawner, HARNESSES[name])


def needed_runtimes(scripts: tuple[Script, ...], provided: set[str]) -> dict[str, str]:
    """Each runtime with the first place that calls it. One that a script looks for is optional."""
    needed: dict[str, str] = {}
    optional = set(provided)
    for script in scripts:
        if script.role is Role.FIXTURE or not script.owner:
            continue
        optional.update(
            re.findall(r"(?:command -v|which|type|hash)\s+(?:-\w\s+)?(\w+)", script.text)
        )
        optional |= shell.functions(script.text)
        for call in shell.calls(script.text):
            if call.words[0] in RUNTIMES:
                needed.setdefault(
                    call.words[0], f"{script.path}:{script.first_line + call.line - 1}"
                )
    return {program: place for program, place in needed.items() if program not in optional}


def _provided(rig: Rig) -> set[str]:
    """A cell that sets its own PATH may bring or install any runtime."""
    declared = [seat.env for seat in rig.cell.seats] + [step.env for step in rig.cell.steps]
    return set(RUNTIMES) if any("PATH" in env for env in declared) else set()


async def _check_runtime(rig: Rig, spawner: Spawner, program: str, place: str) -> None:
    code, said = await _call(rig, spawner, f"{program} {RUNTIMES[program]}")
    if code != 0:
        raise UserError(
            f"{place}: `{program}` does not work in the cell's environment: {one_line(said, 300)}",
            "install it; if it needs a variable of yours, name that with `pass-env` in cellrun.kdl",
        )


async def _check_harness(
    rig: Rig, broker: LaunchBroker, spawner: Spawner, harness: Harness
) -> None:
    found = [each for each in rig.plan.scan.launches if each.launch.harness == harness.name]
    owner = next((each.script.owner for each in found if each.script.owner), "")

    async def call(args: tuple[str, ...]) -> tuple[int | None, str]:
        return await _call(rig, spawner, shlex.join([harness.name, *args]), owner)

    if harness.facts_args:
        broker.facts[harness.name] = (await call(harness.facts_args))[1]
    if login := rig.plan.logins.get(harness.name):
        code, said = await call(check) if (check := harness.login_check(login)) else (0, "")
        if code != 0:
            detail = (
                f"{harness.label} does not accept the login ({login.source}): {one_line(said, 300)}"
            )
            rig.abort(Reason.LOGIN, f"{detail}; {harness.how_to_log_in()}")
            return
        rig.log.emit("payer", harness=harness.label, login=login.kind, source=login.source)
    confined = next((each for each in found if each.launch.own_sandbox and each.script.owner), None)
    if confined and harness.sandbox_check and confined.script.role is Role.SEAT:
        code, said = await call(harness.sandbox_check)
        if code != 0:
            raise UserError(
                f"{confined.script.path}:{confined.line}: this launch needs {harness.label}'s own "
                f"sandbox, which does not work here: {one_line(said, 300)}",
                "use a host with bubblewrap that allows nested user namespaces, or "
                "launch the seat with --dangerously-bypass-approvals-and-sandbox",
            )


async def _call(rig: Rig, spawner: Spawner, script: str, owner: str = "") -> tuple[int | None, str]:
    is_seat = any(seat.id == owner for seat in rig.cell.seats)
    output = bytearray()
    command = rig.shell(script, owner, rig.home(owner if is_seat else ".steps"))
    code = await spawner.run(command, _TIME_TO_ANSWER, output.extend)
    return code, rig.redactor.text(output.decode(errors="replace"))
