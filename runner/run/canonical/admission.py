"""Between the steps and the boot: the catalog's team is checked, rendered and read."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.cell.canonical.members import DECLARATIONS, TeamMember, members_in
from runner.cell.model import Cell
from runner.cell.owner import Owner
from runner.cell.scan import LaunchScan, scan_cell
from runner.run.context import RunContext
from runner.run.plan import cell_to_run
from runner.run.team.commands import REQUESTER
from runner.run.team.team import Team
from runner.spec.agent import AgentTask, Code, Lifecycle
from runner.spec.discovery import configured_pty_root
from runner.util import quickjson
from runner.util.files import write_atomic
from runner.util.text import decode, one_line

_TIME_FOR_ST2 = 120.0
_MOST_NAMED = 10
_PATH_MISMATCHES = (Code.ID_PATH_MISMATCH, Code.HOST_PATH_MISMATCH)
_THE_RUNNERS = ("CATALOG", "ST_ROOT", "PTY_ROOT", REQUESTER)


async def admit(run: RunContext, team: Team) -> list[TeamMember]:
    """Raises a `UserError` for a team that must not start."""
    canonical, catalog = run.plan.cell.canonical, run.scratch.catalog
    assert canonical is not None
    members = members_in(catalog, canonical.host)
    problems = [*await _invalid(run, team, members)]
    problems = problems or [*_unfit(run.plan.cell, catalog, members)]
    if problems := problems or await _render(run, team):
        more = [f"and {len(problems) - _MOST_NAMED} more"] if problems[_MOST_NAMED:] else []
        shown = (one_line(it.replace(str(catalog), "$CATALOG")) for it in problems[:_MOST_NAMED])
        raise canonical.place.error(
            run.log.redactor.text(f"this team cannot start: {'; '.join([*shown, *more])}"),
            "mend its declarations, and move any other .kdl, .json or .toml file into a workspace; "
            "`st2 validate --strict` must pass in the built catalog",
        )
    return members


async def seat_the_team(run: RunContext, team: Team) -> None:
    """Give `team` the admitted agents, which must be those that the run has planned and priced."""
    plan, members = run.plan, await admit(run, team)
    cell, _ = cell_to_run(plan.order, members)
    assert cell.canonical is not None
    if _outline(cell, scan_cell(cell)) != _outline(plan.cell, plan.scan):
        raise cell.canonical.place.error(
            "two builds of the world declared different agents, tasks or models",
            "keep the time, process ids and random values out of them",
        )
    team.take(cell.seats)
    for file in {each.file for each in members}:
        (kept := run.folder.path / DECLARATIONS / file).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(kept, run.log.redactor.data((run.scratch.catalog / file).read_bytes()))


def _outline(cell: Cell, scan: LaunchScan) -> list[object]:
    launches = ((it.script.owner, it.launch) for it in scan.found)
    return [
        *((it.id, it.terminal, it.box_folder, it.ding, it.supervisor) for it in cell.seats),
        *(task.id for seat in cell.seats for task in seat.tasks),
        *((owner, it.harness, it.model, it.effort) for owner, it in launches),
    ]


async def _st2(run: RunContext, team: Team, *args: str) -> tuple[int | None, bytes]:
    """In the team's sandbox, since a declaration can name any path to read or to write."""
    environment, canonical = run.environment, run.plan.cell.canonical
    assert canonical is not None
    script = shlex.join([str(environment.tools / "st2"), *args, "--host", canonical.host])
    command = environment.command(script, Owner.step("canonical-agents"), environment.home())
    return await team.host.spawner.output_of(command, _TIME_FOR_ST2)


async def _invalid(run: RunContext, team: Team, members: Sequence[TeamMember]) -> list[str]:
    code, output = await _st2(run, team, "validate", "--json")
    if "issues" not in (report := quickjson.object_in(output[: output.rfind(b"}") + 1])):
        return [_failure("st2 validate", code, output)]
    placed = {(str(it.file), it.agent.identity) for it in members if it.states_its_place}
    return [
        f"{issue['path']}: {issue['message']}"
        for issue in report["issues"]
        if not (issue["code"] in _PATH_MISMATCHES and (issue["path"], issue["agent"]) in placed)
    ]


async def _render(run: RunContext, team: Team) -> list[str]:
    code, output = await _st2(run, team, "up", "--materialize-only")
    said = [it for it in decode(output).splitlines() if it.startswith(("warning: ", "error: "))]
    return said or ([] if code == 0 else [_failure("rendering", code, output)])


def _failure(what: str, code: int | None, output: bytes) -> str:
    return f"{what} {'timed out' if code is None else f'exited {code}'}: {decode(output)[-300:]}"


def _unfit(cell: Cell, catalog: Path, members: Sequence[TeamMember]) -> Iterator[str]:
    """What a catalog may hold, and an eval's may not."""
    assert cell.canonical is not None
    if configured_pty_root(catalog).resolve() != (catalog / "pty").resolve():
        yield "catalog.kdl: `pty-root` moves the terminals out of the run's sight"
    outsiders = (cell.requester, *(human.id for human in cell.humans))
    for member in members:
        agent = member.agent
        for name in (it for it in outsiders if it in (agent.identity, agent.bus_id)):
            yield f"{member.file}: `{name}` is an agent, and also the requester or a human"
        if agent.host == cell.canonical.host:
            if not agent.should_run:
                yield f"{member.file}: {agent.bus_id} is {agent.desired.state}"
            for task in (it for it in agent.tasks if not it.generated):
                yield from (f"{member.file}: {task.id} {it}" for it in _flaws(member, task))


def _flaws(member: TeamMember, task: AgentTask) -> Iterator[str]:
    agent = member.agent
    yield from (f"sets {name}, which is the runner's" for name in _THE_RUNNERS if name in task.env)
    if task.env.get("ST_AGENT", agent.bus_id) != agent.bus_id:
        yield f"sets ST_AGENT to `{task.env['ST_AGENT']}`, and not to its bus id"
    if task.lifecycle is Lifecycle.ADOPT_ONLY:
        yield "is adopt-only, so it would never be launched"
    if member.folder(folder := task.cwd or agent.workspace) is None:
        yield f"works in {folder}, which is not below $CATALOG"
