"""`--auto`: showing the judges each mutant of the clean control's world."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.cell.grammar.judges import Ask
from runner.cell.model import Cell
from runner.cell.probes import Gate
from runner.evidence.folder import RunFolder
from runner.evidence.probe_result import MutantResult, Mutants, ProbeState
from runner.evidence.verdict import Verdict
from runner.probe.exiting import ExitEarly
from runner.probe.mutants import Mutant, Mutation, find_mutation, sample
from runner.probe.orders import CellRuns, Played, Progress
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.world.copying import copy_world
from runner.world.scratch import Scratch


def judge_mutants(
    runs: CellRuns,
    cell: Cell,
    control: RunFolder,
    start: Path,
    gates: Sequence[Gate],
    progress: Progress,
) -> Mutants:
    """No seat starts and nothing is paid, so a judge that asks a seat or a model sees none."""
    free = {gate.id for gate in gates if not gate.needs_model}
    judges = [j.id for j in cell.judges if j.id in free and not isinstance(j.check, Ask)]
    try:
        with _restored(control) as world:
            mutation = find_mutation(cell, world, start, control)
    except (UserError, OSError) as error:
        raise UserError(f"no mutant could be made: {error}") from error
    # A judge that fails the unchanged copy, for want of a process say, would catch every mutant.
    unusable = _objecting(judges, runs.rejudge(control, judges))
    judges = [judge for judge in judges if judge not in unusable]
    settings = runs.settings
    chosen = sample(mutation.changes, settings.max_mutants, settings.seed)
    judge = functools.partial(_judge, runs, judges, control, mutation)
    results: dict[str, MutantResult] = {}
    for change in chosen:
        if result := _result(change, judge, results):
            results[result.name] = result
            progress(result.name, result.state)
    found = len(mutation.changes) - (len(chosen) - len(results))
    return Mutants(found, settings.seed, tuple(results.values()), unusable)


def _result(
    change: Mutant, judge: Callable[[Mutant], MutantResult], earlier: Mapping[str, MutantResult]
) -> MutantResult | None:
    """An early exit says nothing of a file whose plain revert is missed: that is the finding."""
    if isinstance(change, ExitEarly):
        known = earlier.get(change.plain.name)
        if (plain := known or judge(change.plain)).state is ProbeState.MISSED:
            return None if known else plain
    return judge(change)


def _judge(
    runs: CellRuns, judges: list[str], control: RunFolder, mutation: Mutation, change: Mutant
) -> MutantResult:
    mutant = RunFolder(runs.folder / "mutant")
    try:
        remove_tree(mutant.path)
        copy_world(
            control.path, mutant.path, lambda entry: Path(entry) in (control.world, control.start)
        )
        with _restored(control) as world:
            diff = mutation.make(change, mutant)
            copy_world(world, mutant.world)
    except (UserError, OSError) as error:
        return _not_judged(change, str(error))
    played = runs.rejudge(mutant, judges)
    if played.receipt.verdict is Verdict.INVALID:
        result = _not_judged(change, played.receipt.detail)
    elif caught_by := _objecting(judges, played):
        result = MutantResult(change.name, ProbeState.CAUGHT, caught_by, diff)
    else:
        state = ProbeState.MISSED if judges else ProbeState.NOT_EXERCISED
        result = MutantResult(change.name, state, (), diff)
    if runs.settings.keep and result.state is not ProbeState.CAUGHT:
        return replace(result, run=runs.keep(played))
    runs.discard(played)
    return result


def _not_judged(change: Mutant, why: str) -> MutantResult:
    return MutantResult(change.name, ProbeState.INFRASTRUCTURE_ERROR, (), why)


def _objecting(asked: list[str], played: Played) -> tuple[str, ...]:
    """A judge that breaks on a mutant fails the team too, so that is no blind spot."""
    return tuple(j.id for j in played.receipt.judges if j.id in asked and not j.passed)


@contextlib.contextmanager
def _restored(run: RunFolder) -> Iterator[Path]:
    scratch = Scratch.claim(run.scratch_root)
    try:
        copy_world(run.world, scratch.catalog)
        yield scratch.catalog
    finally:
        scratch.release()
