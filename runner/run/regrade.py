"""Judging a stored world again, with no seat started."""

import shutil
from dataclasses import replace
from pathlib import Path

from runner.cell.grammar.judges import Ask, Judge
from runner.cell.owner import Owner, OwnerKind
from runner.evidence.events import Observer, ScriptEnded
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult, Receipt, read_receipt
from runner.evidence.repositories import start_file
from runner.evidence.verdict import EndedBy, JudgeState, Reason, Verdict
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.log import Fault
from runner.run.outcome import unrun_judge
from runner.run.plan import Plan
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.world.store import copy_world


def regrade(plan: Plan, interrupts: Interrupts, observer: Observer | None) -> Receipt:
    asked = plan.request.regrade
    assert asked is not None
    assert plan.workplace.source is not None
    earlier = judged_receipt(source := RunFolder(plan.workplace.source))
    # The receipt describes the world that was stored, whatever the cell has become.
    digests = replace(plan.digests, world=earlier.digests.world)
    plan = replace(
        plan, digests=digests, task_variant=earlier.task_variant, regrade_of=earlier.run_id
    )
    rerun = [judge for judge in plan.cell.judges if not isinstance(judge.check, Ask)]
    wanted = [judge for judge in rerun if asked.only is None or judge.id in asked.only]

    async def judge(run: RunContext) -> None:
        restore(run, source, earlier)
        with run.faults.unless_aborted():
            await run.check_readiness(None)
            run.store_world()
            await run.judge(wanted)
            for other in (each for each in plan.cell.judges if each not in wanted):
                _carry(run, other, earlier)
        if earlier.reason and _team_was_cut_short(earlier):
            run.faults.first = Fault(earlier.reason, earlier.detail, earlier.seat)

    async def try_scripts(run: RunContext) -> None:
        restore(run, source, earlier)
        with run.faults.unless_aborted():
            for number, script in enumerate(asked.scripts):
                if number:
                    remove_tree(run.scratch.catalog)
                    copy_world(source.world, run.scratch.catalog)
                code, _ = await run.steps(None).try_script(plan.snapshot.root / script)
                run.log.emit(ScriptEnded(script.name, code))

    flow = try_scripts if asked.scripts else judge
    return execute(flow, plan, interrupts, observer, source.scratch_root)


def judged_receipt(source: RunFolder) -> Receipt:
    """The receipt of a run that has a world to judge."""
    if not (source.world.is_dir() and source.receipt.is_file()):
        why = "it is still running" if source.is_running else "it ended before judging"
        raise UserError(f"the run {source.run_id} has no stored world to judge", why)
    return read_receipt(source.receipt)


def restore(run: RunContext, source: RunFolder, earlier: Receipt) -> None:
    """Put a fresh copy of a stored world at its old path, beside what its run had found."""
    copy_world(source.world, run.scratch.catalog)
    for path in filter(Path.exists, (source.messages, start_file(source))):
        shutil.copy(path, run.folder.path)
    if source.transcripts.exists():
        shutil.copytree(source.transcripts, run.folder.transcripts)
    outcome = run.outcome
    outcome.seats, outcome.done, outcome.ended_by = earlier.seats, earlier.done, earlier.ended_by
    outcome.step_exits.update(source.origin().step_exits)
    outcome.results = {each.id: each for each in earlier.judges if each.step}


def _team_was_cut_short(earlier: Receipt) -> bool:
    """Better judges can mend a fault in judging, but cannot give a team back its chance."""
    in_judging = earlier.reason is Reason.UNREADABLE_VERDICT or any(
        judge.state is not JudgeState.NOT_RUN and not judge.step
        for judge in (() if earlier.regrade_of else earlier.judges)
    )
    finished = earlier.ended_by is not EndedBy.ABORTED
    unspoiled = (
        earlier.done or in_judging or Owner.parse(earlier.seat or "").kind is OwnerKind.JUDGE
    )
    return earlier.verdict is Verdict.INVALID and not (finished and unspoiled)


def _carry(run: RunContext, judge: Judge, earlier: Receipt) -> None:
    old: JudgeResult = next((j for j in earlier.judges if j.id == judge.id), unrun_judge(judge))
    found = old.carried_state or old.state
    run.outcome.results[judge.id] = replace(
        old, state=JudgeState.CARRIED, carried_state=found, signal=judge.signal
    )
    unanswered = found is JudgeState.ERROR and isinstance(judge.check, Ask)
    if not judge.signal and (unanswered or found is JudgeState.NOT_RUN):
        detail = f'the judge "{judge.name}" was not run again, and has no earlier result'
        run.faults.abort(Reason.UNREADABLE_VERDICT, detail)
