"""Running one cell: world, steps, seats, kickoff, wait, stop the team, judges."""

from runner.evidence.events import TeamEnded
from runner.evidence.verdict import EndedBy
from runner.run.context import RunContext


async def run_cell(run: RunContext) -> None:
    cell, outcome, root = run.plan.cell, run.outcome, run.plan.snapshot.root
    variation = run.plan.request.variation
    await run.build_world()
    async with run.team() as team:
        steps = run.steps(team)
        with run.faults.unless_aborted():
            await run.check_readiness(team)
            if variation.before:
                await steps.run_script(root / variation.before)
            deadline = outcome.clock.now() + cell.timeout
            in_time = await steps.run(outcome, deadline)
            if team and cell.canonical:
                from runner.run.canonical.admission import seat_the_team

                await seat_the_team(run, team)
            run.broker.require_swaps()
            await run.note_start()
            if team:
                await team.boot(deadline)
                team.kick_off()
                outcome.ended_by = await team.wait(deadline)
            else:
                outcome.done, outcome.ended_by = True, EndedBy.STEPS if in_time else EndedBy.TIMEOUT
            run.log.emit(TeamEnded(outcome.ended_by, len(cell.steps), cell.timeout))
        run.guards.check()
        if team:
            await team.stop()
        with run.faults.unless_aborted():
            if variation.after:
                await steps.run_script(root / variation.after)
        await run.store_world()
        with run.faults.unless_aborted():
            await run.judge(cell.judges, team.ask if team else None)
