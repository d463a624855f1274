"""`--auto`: showing the judges each mutant of the clean control's world."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from runner.cell.grammar.judges import Ask
from runner.cell.probes import Gate
from runner.evidence.probe_result import MutantResult, Mutants, ProbeState
from runner.evidence.verdict import Reason, Verdict
from runner.probe.mutants import Mutant, Mutation, find_mutation, sample
from runner.probe.runs import Played, Progress, Runs, refresh
from runner.run.lifecycle import Run
from runner.run.plan import Plan
from runner.util.errors import UserError


def judge_mutants(
    runs: Runs, plan: Plan, control: Played, gates: Sequence[Gate], progress: Progress
) -> Mutants:
    """No seat starts and nothing is paid, so a judge that asks a seat or a model sees none."""
    free = {gate.id for gate in gates if not gate.needs_model}
    asking = {judge.id for judge in plan.cell.judges if isinstance(judge.check, Ask)}
    plan = _judged_by(plan, free - asking)
    found: list[Mutation] = []

    async def look(run: Run) -> None:
        found.append(find_mutation(plan.cell, run.rig.catalog, runs.start, control.folder))
        refresh(run.rig, control)

    # A judge that fails the unchanged copy, for want of a process say, would catch every mutant.
    unchanged = runs.rejudge(plan, control, look)
    if not found:
        raise UserError(f"no mutant could be made: {unchanged.receipt.detail}")
    unusable = _objecting(plan, unchanged)
    plan = _judged_by(plan, free - set(unusable))
    mutation, settings, results = found[0], runs.settings, []
    for change in sample(mutation.changes, settings.most_mutants, settings.seed):
        results.append(_judge(runs, plan, control, mutation, change))
        progress(change.name, results[-1].state)
    return Mutants(len(mutation.changes), settings.seed, tuple(results), unusable)


def _judge(
    runs: Runs, plan: Plan, control: Played, mutation: Mutation, change: Mutant
) -> MutantResult:
    diff = ""

    async def mutate(run: Run) -> None:
        nonlocal diff
        try:
            diff = mutation.make(change, run.rig.folder)
        except UserError as error:
            run.rig.fail(Reason.RUNNER_ERROR, str(error))

    played = runs.rejudge(plan, control, mutate)
    if played.receipt.verdict is Verdict.INVALID:
        result = MutantResult(
            change.name, ProbeState.INFRASTRUCTURE_ERROR, (), played.receipt.detail
        )
    elif caught_by := _objecting(plan, played):
        result = MutantResult(change.name, ProbeState.CAUGHT, caught_by, diff)
    else:
        state = ProbeState.MISSED if plan.cell.judges else ProbeState.NOT_EXERCISED
        result = MutantResult(change.name, state, (), diff)
    if runs.settings.keep and result.state is not ProbeState.CAUGHT:
        return replace(result, run=runs.keep(played))
    runs.discard(played)
    return result


def _judged_by(plan: Plan, wanted: set[str]) -> Plan:
    judges = tuple(judge for judge in plan.cell.judges if judge.id in wanted)
    return replace(plan, cell=replace(plan.cell, judges=judges))


def _objecting(plan: Plan, played: Played) -> tuple[str, ...]:
    """A judge that breaks on a mutant fails the team too, so that is no blind spot."""
    asked = {judge.id for judge in plan.cell.judges}
    return tuple(j.id for j in played.receipt.judges if j.id in asked and not j.passed)
