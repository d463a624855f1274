"""From a run's outcome to its receipt."""

from __future__ import annotations

import time

from runner import __version__
from runner.evidence.receipt import JudgeResult, Receipt, RehearsalReport, Timeout
from runner.evidence.verdict import Cleanup, JudgeState, Reason
from runner.git.provenance import runner_commit, source_state
from runner.run.judging.judges import unrun_judge
from runner.run.outcome import verdict_of
from runner.run.rig import Rig
from runner.run.steps import unrun_step
from runner.util.clock import iso_time


def conclude(rig: Rig, survivors: list[str]) -> Receipt:
    plan, cell, outcome = rig.plan, rig.cell, rig.outcome
    steps = [unrun_step(step) for step in cell.steps if step.required_exit is not None]
    unrun = [*steps, *map(unrun_judge, cell.judges)]
    judges = [outcome.results.get(judge.id, judge) for judge in unrun]
    verdict, reason, detail = verdict_of(outcome.fault, judges)
    commit, dirty = source_state(cell.folder)
    return Receipt(
        run_id=rig.folder.run_id,
        cell=cell.name,
        verdict=verdict,
        reason=reason,
        detail=detail,
        seat=outcome.fault.seat if outcome.fault else None,
        last_screen=outcome.last_screen,
        mode=plan.options.mode,
        done=outcome.done,
        ended_by=outcome.ended_by,
        judges=tuple(judges),
        timeout=Timeout.of(cell.timeout),
        seats=outcome.seats,
        usage=rig.accounts.usage(),
        provider_errors=tuple(outcome.provider_errors),
        notices=(*outcome.notices, *rig.accounts.model_drift()),
        rehearsal=_rehearsal(rig, judges[: len(steps)], judges[len(steps) :]),
        isolation=plan.isolation,
        cleanup=Cleanup.FAILED if survivors else Cleanup.GREEN,
        survivors=tuple(survivors),
        catalog=str(rig.catalog) if plan.options.keep else None,
        digests=plan.digests,
        task_variant=plan.task_variant,
        regrade_of=outcome.regrade_of,
        started_at=iso_time(rig.started_at),
        completed_at=iso_time(),
        duration_seconds=round(time.time() - rig.started_at, 3),
        source_commit=commit,
        source_dirty=dirty,
        runner_version=__version__,
        runner_commit=runner_commit(),
    )


def _rehearsal(
    rig: Rig, steps: list[JudgeResult], judges: list[JudgeResult]
) -> RehearsalReport | None:
    outcome = rig.outcome
    if rig.plan.rehearsal is None:
        return None
    boot_failed = outcome.fault is not None and outcome.fault.reason in (Reason.BOOT, Reason.DIALOG)
    booted = all(seat.booted for seat in outcome.seats) and not boot_failed
    return RehearsalReport(
        has_scripts=rig.plan.rehearsal.has_scripts,
        steps=all(step.passed for step in steps) if rig.cell.steps else None,
        boot=booted if outcome.seats else None,
        ding=outcome.dings_worked,
        judges=all(judge.state not in (JudgeState.NOT_RUN, JudgeState.ERROR) for judge in judges),
    )
