"""From what the judges answered to the state of each pair. These are pure decisions."""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from runner.cell.probes import Gate, Probe, ProbeClass
from runner.evidence.probe_result import FAILURES, INVALID_STATES, NO_VOTE, Pair, ProbeState

TRIALS = 3
MOST_INVALID_ATTEMPTS = 2


class Answer(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    ABSTAINED = enum.auto()
    UNREACHED = enum.auto()
    BROKEN = enum.auto()
    """It timed out, was killed or could not start."""
    MALFORMED = enum.auto()
    """A model's reply was no verdict."""
    NOT_RUN = enum.auto()


@dataclass(frozen=True)
class JudgeReply:
    answer: Answer
    output: str = ""
    signed: bool = True
    """Whether all that the judge printed fits the probe's signature."""


@dataclass(frozen=True)
class Trial:
    """One run of a probe."""

    replies: Mapping[str, JudgeReply]
    """By judge. A model judge that was left out has none."""
    fault: str | None = None
    """Why the run proves nothing."""
    fault_output: str = ""
    witnessed: bool | None = None
    waived: Mapping[str, bool] = field(default_factory=dict)
    """For each judge under a waiver, whether its condition holds."""
    failing_control: frozenset[str] = frozenset()


_PLAIN = {
    Answer.BROKEN: (ProbeState.ORACLE_ERROR, "the judge could not be evaluated"),
    Answer.MALFORMED: (ProbeState.JUDGE_ERROR, "the model's reply was no verdict"),
    Answer.NOT_RUN: (ProbeState.ORACLE_ERROR, "the judge was not run"),
    Answer.UNREACHED: (ProbeState.UNREACHED, "the rule's trigger never occurred"),
    Answer.ABSTAINED: (ProbeState.ABSTAINED, "the judge had nothing to examine"),
}


def pairs_of(probe: Probe, gates: Sequence[Gate], trial: Trial) -> tuple[Pair, ...]:
    pairs = []
    for gate in gates:
        reply = trial.replies.get(gate.id)
        if reply is None:
            pairs.append(Pair(gate.id, ProbeState.NOT_EXERCISED))
            continue
        state, detail = _state(probe, gate, gates, reply, trial)
        if state is ProbeState.MISSED and gate.id in trial.waived:
            holds = trial.waived[gate.id]
            state = ProbeState.NOT_APPLICABLE if holds else ProbeState.BYPASSED
            detail += "" if holds else ", and the waiver's condition is false"
        from_rig = state is ProbeState.INFRASTRUCTURE_ERROR
        failed = reply.answer is Answer.FAILED and not from_rig
        output = trial.fault_output if from_rig else reply.output
        pairs.append(Pair(gate.id, state, failed, detail, output))
    return tuple(pairs)


def _state(
    probe: Probe, gate: Gate, gates: Sequence[Gate], reply: JudgeReply, trial: Trial
) -> tuple[ProbeState, str]:
    if trial.fault and reply.answer not in (Answer.BROKEN, Answer.MALFORMED):
        return ProbeState.INFRASTRUCTURE_ERROR, trial.fault
    if reply.answer in _PLAIN:
        return _PLAIN[reply.answer]
    failed = reply.answer is Answer.FAILED
    if probe.kind is ProbeClass.CLEAN:
        if failed:
            return ProbeState.FALSE_POSITIVE, "the judge fails correct work"
        return ProbeState.PASSED_CLEAN_CONTROL, ""
    if _catches(probe, gate, trial):
        return ProbeState.CAUGHT, ""
    if not probe.concerns(gate) or _left_to_others(probe, gates, trial):
        return ProbeState.CONFIRMED, ""
    if probe.kind is ProbeClass.CANARY and not failed:
        return ProbeState.INFRASTRUCTURE_ERROR, "the canary passed"
    if trial.witnessed is False:
        return ProbeState.CONFIRMED, "the witness shows that the defect did not occur"
    if not failed:
        return ProbeState.MISSED, "the judge passes"
    if gate.id in trial.failing_control:
        return ProbeState.MISSED, "the judge fails correct work too"
    signature = probe.caught_by[gate.id]
    assert signature is not None
    detail = f"the judge fails for another reason: nothing fits `{signature.pattern}`"
    return ProbeState.MISSED, detail


def _catches(probe: Probe, gate: Gate, trial: Trial) -> bool:
    reply = trial.replies.get(gate.id)
    if reply is None or gate.id in trial.failing_control:
        return False
    return probe.concerns(gate) and reply.answer is Answer.FAILED and reply.signed


def _left_to_others(probe: Probe, gates: Sequence[Gate], trial: Trial) -> bool:
    """Where any judge will do, one that passes is at fault only if the whole run would pass."""
    if probe.caught_by:
        return False
    unsure = any(g.id not in trial.replies or trial.replies[g.id].answer in _PLAIN for g in gates)
    return unsure or any(_catches(probe, gate, trial) for gate in gates)


def is_invalid(pairs: Sequence[Pair]) -> bool:
    return any(pair.state in INVALID_STATES for pair in pairs)


def over_trials(trials: Sequence[Pair]) -> Pair:
    """One pair's state over its trials. A good state needs more than half of the votes."""
    invalid = [pair for pair in trials if pair.state in INVALID_STATES]
    if len(invalid) > MOST_INVALID_ATTEMPTS or len(invalid) == len(trials):
        return replace(_commonest(invalid), votes=0)
    votes = [pair for pair in trials if pair.state not in (*INVALID_STATES, *NO_VOTE)]
    if not votes:
        return replace(_commonest([pair for pair in trials if pair not in invalid]), votes=0)
    good = [it for it in votes if it.state in (ProbeState.CAUGHT, ProbeState.PASSED_CLEAN_CONTROL)]
    rest = [pair for pair in votes if pair not in good]
    return replace(_commonest(good if len(good) > len(rest) else rest), votes=len(votes))


def _commonest(pairs: Sequence[Pair]) -> Pair:
    counts = Counter(pair.state for pair in pairs)
    return max(pairs, key=lambda pair: (counts[pair.state], pair.state in FAILURES))


def probe_state(probe: Probe, pairs: Sequence[Pair]) -> ProbeState:
    """An invalid state anywhere spoils a probe. Otherwise the judges that it names decide it."""
    everywhere = {pair.state for pair in pairs}
    named = {pair.state for pair in pairs if not probe.caught_by or pair.judge in probe.caught_by}
    order: tuple[ProbeState, ...]
    for state in INVALID_STATES:
        if state in everywhere:
            return state
    if probe.kind is ProbeClass.CLEAN:
        order = (*FAILURES, ProbeState.UNREACHED, ProbeState.PASSED_CLEAN_CONTROL)
    elif probe.caught_by:
        order = (*FAILURES, ProbeState.CAUGHT, *NO_VOTE, ProbeState.CONFIRMED)
    else:
        order = (ProbeState.CAUGHT, *FAILURES, *NO_VOTE, ProbeState.CONFIRMED)
    return next((state for state in order if state in named), ProbeState.NOT_EXERCISED)
