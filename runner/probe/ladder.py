"""From the probes' states to strength, reasons and a verdict. These are pure decisions."""

from collections.abc import Iterable, Iterator, Sequence

from runner.cell.probes import SCORED, Declaration, Gate
from runner.evidence.probe_result import (
    FAILURES,
    INVALID_STATES,
    Cause,
    Mutants,
    Pair,
    ProbeReason,
    ProbeReport,
    ProbeResult,
    ProbeState,
    ProbeVerdict,
    Strength,
)
from runner.probe.states import TRIALS
from runner.util.errors import UserError

_RUNGS = {
    Cause.STOPPED: ProbeVerdict.INVALID,
    Cause.PREFLIGHT: ProbeVerdict.INVALID,
    Cause.INVALID_STATE: ProbeVerdict.INVALID,
    Cause.FAILURE: ProbeVerdict.FAIL,
    Cause.WAIVED: ProbeVerdict.WAIVED,
}


def reason(cause: Cause, text: str, probe: str | None = None, output: str = "") -> ProbeReason:
    return ProbeReason(_RUNGS.get(cause, ProbeVerdict.CONCERNS), cause, text, probe, output)


def highest(verdicts: Iterable[ProbeVerdict]) -> ProbeVerdict:
    return min(verdicts, key=list(ProbeVerdict).index, default=ProbeVerdict.PASS)


def ranked(reasons: Iterable[ProbeReason]) -> tuple[ProbeReason, ...]:
    return tuple(sorted(reasons, key=lambda each: list(ProbeVerdict).index(each.verdict)))


def refusal(cell: str, error: UserError) -> ProbeReport:
    why = reason(Cause.PREFLIGHT, "the cell cannot be probed", output=str(error))
    return ProbeReport(
        cell=cell, verdict=why.verdict, reasons=(why,), strength=strength(()), complete=False
    )


def strength(results: Sequence[ProbeResult]) -> dict[str, Strength | None]:
    def share(states: list[ProbeState]) -> Strength | None:
        exercised = sum(state is ProbeState.CAUGHT or state in FAILURES for state in states)
        return Strength(states.count(ProbeState.CAUGHT), exercised) if states else None

    return {kind.value: share([r.state for r in results if r.kind is kind]) for kind in SCORED}


def never_failed(gates: Sequence[Gate], results: Sequence[ProbeResult]) -> list[Gate]:
    pairs = [pair for result in results for pair in result.judges]
    ran = {pair.judge for pair in pairs if pair.state is not ProbeState.NOT_EXERCISED}
    failed = {pair.judge for pair in pairs if pair.failed}
    return [gate for gate in gates if gate.id in ran - failed]


def probe_reasons(declaration: Declaration, result: ProbeResult) -> Iterator[ProbeReason]:
    """Judges that share a state and its cause share a reason."""
    names = {gate.id: gate.name for gate in declaration.gates}
    groups: dict[tuple[ProbeState, str], list[Pair]] = {}
    for pair in result.judges:
        groups.setdefault((pair.state, pair.detail), []).append(pair)
    for (state, detail), pairs in groups.items():
        whom = _quoted(names[pair.judge] for pair in pairs)
        text, output = f"{state} at {whom}: {detail}", "\n".join(_outputs(pairs))
        if state is ProbeState.INFRASTRUCTURE_ERROR:
            yield reason(Cause.INVALID_STATE, f"{state}: {detail}", result.name, output)
        elif state in INVALID_STATES:
            yield reason(Cause.INVALID_STATE, text, result.name, output)
        elif state in FAILURES:
            grave = result.severity.reaches(declaration.floor)
            cause = Cause.FAILURE if grave else Cause.MINOR_FAILURE
            yield reason(cause, f"{text} ({result.severity})", result.name, output)
        elif state is ProbeState.UNREACHED and not _beside_a_catch(declaration, result, pairs):
            yield reason(Cause.UNREACHED, text, result.name)
    for pair in result.judges:
        voted = pair.state not in (*INVALID_STATES, ProbeState.NOT_APPLICABLE)
        if voted and pair.votes is not None and pair.votes < TRIALS:
            text = f'"{names[pair.judge]}" has {pair.votes} of the {TRIALS} trials that it needs'
            yield reason(Cause.TOO_FEW_TRIALS, text, result.name)
    waived = {pair.judge for pair in result.judges if pair.state is ProbeState.NOT_APPLICABLE}
    for waiver in declaration.waivers:
        if waiver.probe == result.name and waived and waiver.judge in (None, *waived):
            text = f"waived by {waiver.approver} until {waiver.expiry}: {waiver.rationale}"
            yield reason(Cause.WAIVED, text, result.name)


def coverage_reasons(
    declaration: Declaration, results: Sequence[ProbeResult]
) -> Iterator[ProbeReason]:
    """A step is there to set things up, so one that never failed is no gap."""
    for gate in never_failed(declaration.gates, results):
        if not gate.is_step:
            yield reason(Cause.COVERAGE, f'no probe made "{gate.name}" fail')
    for discipline in declaration.disciplines:
        states = {result.state for result in results if discipline in result.disciplines}
        if ProbeState.CAUGHT not in states:
            cause = Cause.NOT_EXERCISED if ProbeState.NOT_EXERCISED in states else Cause.COVERAGE
            yield reason(cause, f"no caught probe covers the discipline {discipline}")


def scripted_reasons(gates: Sequence[Gate]) -> Iterator[ProbeReason]:
    for gate in gates:
        if gate.needs_model:
            text = f'"{gate.name}" needs a model, and is not exercised without --live-judges'
            yield reason(Cause.NOT_EXERCISED, text)


def mutant_reasons(gates: Sequence[Gate], mutants: Mutants) -> Iterator[ProbeReason]:
    if unusable := [gate.name for gate in gates if gate.id in mutants.unusable_judges]:
        text = f"no mutant was shown to {_quoted(unusable)}: it fails a restored copy of the world"
        yield reason(Cause.NOT_EXERCISED, text)
    for mutant in mutants.results:
        if mutant.state is ProbeState.MISSED:
            text = f"possible blind spot: no judge catches `{mutant.name}`"
            yield reason(Cause.BLIND_SPOT, text, output=mutant.diff)
        elif mutant.state is ProbeState.INFRASTRUCTURE_ERROR:
            text = f"the mutant `{mutant.name}` could not be judged"
            yield reason(Cause.INVALID_STATE, text, output=mutant.diff)


def _beside_a_catch(declaration: Declaration, result: ProbeResult, pairs: Sequence[Pair]) -> bool:
    """A wrong team cannot be expected to reach the rules that its probe is not about."""
    named = {j for it in declaration.probes if it.name == result.name for j in it.caught_by}
    return result.state is ProbeState.CAUGHT and named.isdisjoint(pair.judge for pair in pairs)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _outputs(pairs: Iterable[Pair]) -> Iterable[str]:
    return dict.fromkeys(pair.output for pair in pairs if pair.output)
