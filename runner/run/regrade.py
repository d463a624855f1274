"""Judging a stored world again, with no seat started."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from runner.cell.canonical.members import DECLARATIONS
from runner.cell.corpus import Corpus
from runner.cell.grammar.judges import Ask, Judge
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.cell.owner import Owner, OwnerKind
from runner.cell.variant import BASE
from runner.evidence.events import Aborted, Observer, ScriptEnded
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult, Receipt, read_receipt
from runner.evidence.repositories import start_file
from runner.evidence.verdict import EndedBy, JudgeState, Reason, Verdict
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.outcome import unrun_judge
from runner.run.plan import Identity, Plan
from runner.run.request import Order, Regrade, RunRequest, Workplace
from runner.sandbox.confine import Isolation
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError, suggestion
from runner.util.files import remove_tree
from runner.world.copying import copy_world
from runner.world.snapshot import take_snapshot


def regrade(plan: Plan, interrupts: Interrupts, observer: Observer | None) -> Receipt:
    asked = plan.request.regrade
    assert asked is not None
    assert plan.workplace.source is not None
    earlier = judged_receipt(source := RunFolder(plan.workplace.source))
    # The receipt describes the world that was stored, whatever the cell has become.
    digests = replace(plan.digests, world=earlier.digests.world)
    identity = Identity(**{each.name: getattr(earlier, each.name) for each in fields(Identity)})
    plan = replace(plan, digests=digests, identity=identity, regrade_of=earlier.run_id)
    rerun = [judge for judge in plan.cell.judges if not isinstance(judge.check, Ask)]
    wanted = [judge for judge in rerun if asked.only is None or judge.id in asked.only]

    async def judge(run: RunContext) -> None:
        await restore(run, source, earlier)
        with run.faults.unless_aborted():
            await run.check_readiness(None)
            await run.store_world(source)
            await run.judge(wanted)
            if asked.as_the_run_did and source.origin().altered:
                _keep_to_the_run(run, wanted, earlier, source.origin().altered)
            for other in (each for each in plan.cell.judges if each not in wanted):
                _carry(run, other, earlier)
        if earlier.reason and _team_was_cut_short(earlier):
            run.outcome.sound.clear()
            run.faults.first = Aborted(earlier.reason, earlier.detail, earlier.seat)

    async def try_scripts(run: RunContext) -> None:
        await restore(run, source, earlier)
        with run.faults.unless_aborted():
            for number, script in enumerate(asked.scripts):
                if number:
                    remove_tree(run.scratch.catalog)
                    copy_world(source.world, run.scratch.catalog)
                    run.setups.mend(run.scratch.catalog)
                code, _ = await run.steps(None).try_script(plan.snapshot.root / script)
                run.log.emit(ScriptEnded(script.name, code))

    flow = try_scripts if asked.scripts else judge
    return execute(flow, plan, interrupts, observer, source.scratch_root)


def judged_receipt(source: RunFolder) -> Receipt:
    """The receipt of a run that has a world to judge."""
    if not (source.world.is_dir() and source.receipt.is_file()):
        raise UserError(
            f"the run {source.run_id} has no stored world to judge", source.why_no_world
        )
    return read_receipt(source.receipt)


async def restore(run: RunContext, source: RunFolder, earlier: Receipt) -> None:
    """Put a fresh copy of a stored world at its old path, beside what its run had found."""
    copy_world(source.world, run.scratch.catalog)
    for path in filter(Path.exists, (source.messages, source.refused_hosts, start_file(source))):
        shutil.copy(path, run.folder.path)
    if (source.path / DECLARATIONS).exists():
        shutil.copytree(source.path / DECLARATIONS, run.folder.path / DECLARATIONS)
    if source.transcripts.exists():
        shutil.copytree(source.transcripts, run.folder.transcripts)
    outcome = run.outcome
    outcome.seats, outcome.done, outcome.ended_by = earlier.seats, earlier.done, earlier.ended_by
    outcome.messages = earlier.messages
    outcome.step_exits.update(source.origin().step_exits)
    outcome.results = {each.id: each for each in earlier.judges if each.step}
    with run.faults.unless_aborted():
        await run.setups.recall(source)
        run.setups.mend(run.scratch.catalog)


def _team_was_cut_short(earlier: Receipt) -> bool:
    """Better judges can mend a fault in judging, but cannot give a team back its chance."""
    in_judging = earlier.reason in (Reason.UNREADABLE_VERDICT, Reason.BROKEN_JUDGE) or any(
        judge.state is not JudgeState.NOT_RUN and not judge.step
        for judge in (() if earlier.regrade_of else earlier.judges)
    )
    finished = earlier.ended_by is not EndedBy.ABORTED
    by_a_judge = Owner.parse(earlier.seat or "").kind is OwnerKind.JUDGE
    # After a lone seat's answer, the judges run although its provider has failed it.
    lost_a_turn = any(each.owner == earlier.seat for each in earlier.provider_errors)
    asked = earlier.reason is Reason.UNREADABLE_VERDICT or len(earlier.seats) > 1
    unspoiled = earlier.done or by_a_judge or (in_judging and (asked or not lost_a_turn))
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
        trouble = Aborted(Reason.UNREADABLE_VERDICT, detail)
        run.outcome.broken_judge = run.outcome.broken_judge or trouble
    elif found is not JudgeState.ERROR:
        run.outcome.sound.add(judge.id)


def _keep_to_the_run(run: RunContext, judges: list[Judge], earlier: Receipt, altered: str) -> None:
    """An unchanged judge that finds otherwise in an altered world has found only the alteration."""
    run.log.notice("world-altered", f"the stored world is not just what the run judged: {altered}")
    before = {each.id: each for each in earlier.judges}
    for judge in judges if run.plan.digests.judges == earlier.digests.judges else ():
        old, new = before.get(judge.id), run.outcome.results.get(judge.id)
        settled = old and (old.carried_state or old.state) in (JudgeState.PASSED, JudgeState.FAILED)
        if old and new and settled and old.passed != new.passed:
            _carry(run, judge, earlier)


@contextlib.contextmanager
def regrade_order(
    source: RunFolder,
    cell: Cell,
    corpus: Corpus,
    asked: Regrade,
    budget: float | None,
    no_isolation: bool,
) -> Iterator[Order]:
    """The scores of `asked` are the user's own path. The run keeps its mode and its isolation."""
    earlier = judged_receipt(source)
    with take_snapshot(cell, corpus) as snapshot:
        request = RunRequest(
            cell=cell.name,
            mode=earlier.mode,
            no_isolation=no_isolation or earlier.isolation is Isolation.NONE,
            budget=budget,
            regrade=replace(
                asked,
                scores=asked.scores and snapshot.include(asked.scores),
                as_the_run_did=not asked.scores,
                seats=None if earlier.variant == BASE else tuple(it.id for it in earlier.seats),
                skipped_judges=earlier.skipped_judges,
            ),
        )
        folder = source.path.absolute()
        yield Order(request, snapshot, Workplace(corpus.root, folder.parent, source=folder))


def cell_today(source: RunFolder, earlier: Receipt, here: Corpus) -> tuple[Cell, Corpus]:
    """A corpus that was moved or copied with its runs uses its own cell, not the old one."""
    path = Path(source.origin().cell_file)
    name = path.parent.name
    was_in_a_corpus = path.parent.parent.name == "cells"
    moved = was_in_a_corpus and not source.path.is_relative_to(path.parents[2])
    if moved and source.path.is_relative_to(here.root) and name in here.names():
        path = here.cell_file(name)
    if not path.is_file():
        raise UserError(f"the cell of {source.run_id} is gone: there is no {path}")
    cell = replace(load_cell(path), name=earlier.cell)
    return cell, Corpus.around(path.parent) or Corpus(path.parent)


def judge_named(cell: Cell, written: str) -> Judge:
    """By its name, its id, or a part of its name that no other judge's has."""
    exact = [judge for judge in cell.judges if written in (judge.name, judge.id)]
    found = exact or [judge for judge in cell.judges if written.lower() in judge.name.lower()]
    if len(found) != 1:
        ids = [judge.id for judge in found or cell.judges]
        problem = f"{len(found)} judges that match" if found else "no judge"
        hint = f"choose one of: {', '.join(ids)}" if found else suggestion(written, ids)
        raise UserError(f"{cell.name} has {problem} `{written}`", hint)
    if isinstance(found[0].check, Ask):
        raise UserError(f"the judge `{found[0].name}` needs a live seat, so it cannot be run again")
    return found[0]
