"""Running one cell: world, steps, seats, kickoff, wait, stop the team, judges."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import anyio

from runner.evidence.events import Observer
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import EndedBy
from runner.run.judging.judges import note_start, run_judges
from runner.run.launch.readiness import check_readiness, require_clis
from runner.run.lifecycle import Run, execute, store_world
from runner.run.plan import Plan
from runner.run.steps import run_steps, run_variation
from runner.run.team.waiting import wait_for_team
from runner.util.aio.interrupts import Interrupts
from runner.world.build import build_world

if TYPE_CHECKING:
    from runner.run.team.team import Team


def run_cell(
    plan: Plan, interrupts: Interrupts, observer: Observer | None = None, run_id: str | None = None
) -> Receipt:
    """Raises a `UserError`, and leaves nothing, if this machine proves unable to run the cell."""
    return execute(_flow, plan, interrupts, observer, run_id=run_id)


async def _flow(run: Run) -> None:
    rig, cell, outcome = run.rig, run.rig.cell, run.rig.outcome
    build_world(cell, rig.catalog)
    async with _team(run) as team:
        spawner = team.host.spawner if team else rig.reaper

        with rig.unless_aborted():
            require_clis(rig)
            await check_readiness(rig, run.broker, spawner)
            await run_variation(rig, spawner, rig.plan.options.variation.before)
            deadline = anyio.current_time() + cell.timeout
            in_time = await run_steps(rig, spawner, deadline)
            await note_start(rig)
            if team:
                await team.boot(deadline)
                team.kick_off()
                outcome.ended_by = await wait_for_team(rig, team, deadline)
            else:
                outcome.done, outcome.ended_by = True, EndedBy.STEPS if in_time else EndedBy.TIMEOUT
            rig.log.emit("ended", by=outcome.ended_by, steps=len(cell.steps), timeout=cell.timeout)

        run.guards.check()
        if team:
            await team.stop()
        with rig.unless_aborted():
            await run_variation(rig, spawner, rig.plan.options.variation.after)
        store_world(rig)

        with rig.unless_aborted():
            await run_judges(rig, run.guards, team, cell.judges)


def _team(run: Run) -> contextlib.AbstractAsyncContextManager[Team | None]:
    """A cell without seats has no team, and is spared the time of loading one."""
    if not run.rig.cell.seats:
        return contextlib.nullcontext()
    from runner.run.team.team import open_team

    return open_team(run.rig, run.broker)
