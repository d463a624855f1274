"""Learning a team that steps may declare, before its run is planned or anything is spent."""

import signal
import tempfile
from dataclasses import replace
from pathlib import Path

import anyio.lowlevel

from runner.cell.canonical.members import DECLARATIONS, TeamMember, members_in
from runner.evidence.folder import RunFolder
from runner.evidence.verdict import Mode
from runner.rehearsal.script import Rehearsal
from runner.run.canonical.admission import admit
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.plan import Plan, make_plan
from runner.run.request import Order
from runner.util.aio.interrupts import Interrupts
from runner.util.files import remove_tree


def plan_for_the_team(plan: Plan, interrupts: Interrupts) -> Plan:
    """It keeps the first plan's identity, which is all that a resumed night can know it by."""
    if source := plan.workplace.source:
        members: list[TeamMember] | None = _kept(plan, RunFolder(source))
    else:
        members = _built(plan, interrupts) if plan.cell.team_is_open else None
    return replace(make_plan(plan.order, members), identity=plan.identity) if members else plan


def foresee(order: Order) -> list[TeamMember] | None:
    """For a caller that is no worker. None if a step fails, which a run or `check` reports."""
    plan = make_plan(replace(order, request=replace(order.request, mode=Mode.STAND_IN)))
    with Interrupts() as interrupts:
        members = _built(plan, interrupts)
    if interrupts.received:
        signal.raise_signal(interrupts.received)
        raise KeyboardInterrupt
    return members


def _kept(plan: Plan, source: RunFolder) -> list[TeamMember]:
    assert plan.cell.canonical is not None
    host, catalog = plan.cell.canonical.host, Path(source.origin().catalog)
    return members_in(source.path / DECLARATIONS, host, catalog)


def _built(plan: Plan, interrupts: Interrupts) -> list[TeamMember] | None:
    """Build the world once more than the run does, with a stand-in for any model."""
    found: list[list[TeamMember]] = []

    async def flow(run: RunContext) -> None:
        outcome = run.outcome
        await run.build_world()
        async with run.team() as team:
            assert team is not None
            with run.faults.unless_aborted():
                await anyio.lowlevel.checkpoint()  # A setup may have failed.
                if before := plan.request.variation.before:
                    await run.steps(team).run_script(plan.snapshot.root / before)
                await run.steps(team).run(outcome, outcome.clock.now() + plan.cell.timeout)
                found.append(await admit(run, team))

    runs = Path(tempfile.mkdtemp(prefix="cellrun-check-"))
    free = replace(
        plan,
        request=replace(plan.request, mode=Mode.STAND_IN, live_judges=False, keep=False),
        workplace=replace(plan.workplace, runs=runs),
        rehearsal=plan.rehearsal or Rehearsal(plan.cell.folder / "rehearsal"),
        clis={},
        paid=(),
    )
    try:
        execute(flow, free, interrupts)
    finally:
        remove_tree(runs)
    return found[0] if found else None
