"""From a run's outcome to its receipt."""

from runner import __version__
from runner.evidence.receipt import JudgeResult, Receipt, RehearsalReport, Timeout
from runner.evidence.verdict import Cleanup, JudgeState, Reason
from runner.git.operator import runner_commit
from runner.run.clock import LONG_PAUSE
from runner.run.context import RunContext
from runner.run.fault import whose_fault
from runner.run.outcome import unrun_judge, unrun_step
from runner.run.team.completion import completion
from runner.util.clock import iso_time


def conclude(run: RunContext, survivors: list[str]) -> Receipt:
    plan, cell, outcome, fault = run.plan, run.plan.cell, run.outcome, run.faults.first
    steps = [unrun_step(step) for step in cell.steps if step.required_exit is not None]
    unrun = [*steps, *map(unrun_judge, cell.judges)]
    judges = [outcome.results.get(judge.id, judge) for judge in unrun]
    if cell.canonical:
        judges.insert(len(steps), completion(outcome))
    finding = whose_fault(
        judges,
        sound=outcome.sound,
        fault=fault,
        broken_judge=outcome.broken_judge,
        lost_turn=outcome.lost_turn,
    )
    if trouble := finding.overruled:
        text = f"this did not change the verdict ({trouble.reason}): {trouble.detail}"
        run.log.notice("late-trouble", text, trouble.seat)
    if outcome.clock.paused > LONG_PAUSE:
        text = f"cellrun was paused for {outcome.clock.paused:.0f}s, which counted against nobody"
        run.log.notice("runner-paused", text)
    usage = run.accounts.usage()
    return Receipt(
        run_id=run.folder.run_id,
        cell=cell.name,
        verdict=finding.verdict,
        reason=finding.reason,
        detail=finding.detail,
        seat=finding.seat,
        last_screen=outcome.last_screen if finding.seat else None,
        mode=plan.request.mode,
        done=outcome.done,
        ended_by=outcome.ended_by,
        judges=tuple(judges),
        timeout=Timeout.of(cell.timeout),
        seats=outcome.seats,
        usage=usage,
        provider_errors=tuple(run.accounts.errors),
        plan_use=run.accounts.plan_use(),
        notices=(*run.log.notices, *run.accounts.model_drift(), *run.accounts.usage_notices(usage)),
        rehearsal=_rehearsal(run, judges[: len(steps)], judges[len(steps) :]),
        isolation=plan.isolation,
        hermetic=plan.hermetic,
        refused_hosts=tuple(outcome.refused_hosts),
        cleanup=Cleanup.FAILED if survivors else Cleanup.GREEN,
        survivors=tuple(survivors),
        catalog=str(run.scratch.catalog) if plan.request.keep else None,
        digests=plan.digests,
        **vars(plan.identity),
        messages=outcome.messages,
        regrade_of=plan.regrade_of,
        started_at=iso_time(run.log.started_at),
        completed_at=iso_time(),
        duration_seconds=run.log.elapsed,
        source_commit=plan.snapshot.commit,
        source_dirty=plan.snapshot.dirty,
        runner_version=__version__,
        runner_commit=runner_commit(),
    )


def _rehearsal(
    run: RunContext, steps: list[JudgeResult], judges: list[JudgeResult]
) -> RehearsalReport | None:
    outcome, fault = run.outcome, run.faults.first
    if run.plan.rehearsal is None:
        return None
    boot_failed = fault is not None and fault.reason in (Reason.BOOT, Reason.DIALOG)
    booted = all(seat.booted for seat in outcome.seats) and not boot_failed
    return RehearsalReport(
        has_scripts=run.plan.rehearsal.has_scripts,
        steps=all(step.passed for step in steps) if run.plan.cell.steps else None,
        boot=booted if outcome.seats else None,
        ding=outcome.dings_worked,
        judges=all(judge.state not in (JudgeState.NOT_RUN, JudgeState.ERROR) for judge in judges),
    )
