"""Judging a stored world again, with no seat started."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from runner.cell.grammar.judges import Ask, Judge
from runner.evidence.events import Observer
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult, Receipt, read_receipt
from runner.evidence.verdict import EndedBy, JudgeState, Reason, Verdict
from runner.run.judging.judges import run_judges, unrun_judge
from runner.run.launch.readiness import check_readiness, require_clis
from runner.run.lifecycle import Flow, Run, execute, store_world
from runner.run.outcome import Fault
from runner.run.plan import Plan
from runner.run.rig import Rig
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.world.store import copy_world


def regrade(
    plan: Plan,
    source: RunFolder,
    interrupts: Interrupts,
    observer: Observer | None = None,
    *,
    only: Collection[str] | None = None,
    prepare: Flow | None = None,
) -> Receipt:
    """Run today's judges, or those whose ids are in `only`. The others keep their earlier result.

    `plan` is made with `judges_only`. `prepare` may change the restored world first.
    """
    earlier = judged_receipt(source)
    # The receipt describes the world that was stored, whatever the cell has become.
    world = replace(plan.digests, world=earlier.digests.world)
    plan = replace(plan, digests=world, task_variant=earlier.task_variant)
    wanted = [
        judge
        for judge in plan.cell.judges
        if not isinstance(judge.check, Ask) and (only is None or judge.id in only)
    ]

    async def flow(run: Run) -> None:
        rig = run.rig
        restore(rig, source, earlier)
        with rig.unless_aborted():
            require_clis(rig)
            await check_readiness(rig, run.broker, rig.reaper)
            if prepare:
                await prepare(run)
            store_world(rig)
            await run_judges(rig, run.guards, None, wanted)
            for judge in plan.cell.judges:
                if judge not in wanted:
                    _carry(rig, judge, earlier)
        if earlier.reason and _team_was_cut_short(earlier):
            rig.outcome.fault = Fault(earlier.reason, earlier.detail, earlier.seat)

    scratch_root = Path(source.origin().catalog).parent
    return execute(flow, plan, interrupts, observer, scratch_root=scratch_root)


def judged_receipt(source: RunFolder) -> Receipt:
    """The receipt of a run that has a world to judge."""
    if not (source.world.is_dir() and source.receipt.is_file()):
        why = "it is still running" if source.is_running else "it ended before judging"
        raise UserError(f"the run {source.run_id} has no stored world to judge", why)
    return read_receipt(source.receipt)


def restore(rig: Rig, source: RunFolder, earlier: Receipt) -> None:
    """Put a fresh copy of a stored world at its old path, beside what its run had found."""
    copy_world(source.world, rig.catalog)
    if source.messages.exists():
        shutil.copy(source.messages, rig.folder.messages)
    if (start := source.path / "start.json").exists():
        shutil.copy(start, rig.folder.path)
    if source.transcripts.exists():
        shutil.copytree(source.transcripts, rig.folder.transcripts)
    outcome = rig.outcome
    outcome.regrade_of, outcome.seats = earlier.run_id, earlier.seats
    outcome.done, outcome.ended_by = earlier.done, earlier.ended_by
    outcome.step_exits = dict(source.origin().step_exits)
    outcome.results = {each.id: each for each in earlier.judges if each.id.startswith("step:")}


def _team_was_cut_short(earlier: Receipt) -> bool:
    """Better judges can mend a fault in judging, but cannot give a team back its chance."""
    in_judging = earlier.reason is Reason.UNREADABLE_VERDICT or any(
        judge.state is not JudgeState.NOT_RUN and not judge.id.startswith("step:")
        for judge in (() if earlier.regrade_of else earlier.judges)
    )
    finished = earlier.ended_by is not EndedBy.ABORTED
    unspoiled = earlier.done or in_judging or (earlier.seat or "").startswith("judge:")
    return earlier.verdict is Verdict.INVALID and not (finished and unspoiled)


def _carry(rig: Rig, judge: Judge, earlier: Receipt) -> None:
    old: JudgeResult = next((j for j in earlier.judges if j.id == judge.id), unrun_judge(judge))
    found = old.carried_state or old.state
    rig.outcome.results[judge.id] = replace(
        old, state=JudgeState.CARRIED, carried_state=found, signal=judge.signal
    )
    unanswered = found is JudgeState.ERROR and isinstance(judge.check, Ask)
    if not judge.signal and (unanswered or found is JudgeState.NOT_RUN):
        detail = f'the judge "{judge.name}" was not run again, and has no earlier result'
        rig.abort(Reason.UNREADABLE_VERDICT, detail)
