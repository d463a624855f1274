"""Whose fault it is: the one place that turns what happened in a run into its verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runner.evidence.events import Aborted
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason, Verdict

_THE_OPERATORS = (Reason.INTERRUPTED, Reason.TERMINATED, Reason.HUNG_UP)
"""The exit code must tell a script that the run was stopped, whatever the judges had found."""


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: Reason | None = None
    detail: str = ""
    seat: str | None = None
    overruled: Aborted | None = None
    """Trouble that did not decide the verdict, and that the receipt should mention."""


def whose_fault(
    judges: Sequence[JudgeResult],
    *,
    sound: Collection[str] = (),
    fault: Aborted | None = None,
    broken_judge: Aborted | None = None,
    lost_turn: Aborted | None = None,
) -> Judgement:
    """`fault` cut the run short. No judge is `sound` that ran after it or was touched by it."""
    gating = [judge for judge in judges if not judge.signal]
    short = [judge for judge in gating if not judge.passed]
    soundly_failed = [judge for judge in short if judge.id in sound]
    trouble = fault or broken_judge
    if trouble and (trouble.reason in _THE_OPERATORS or not soundly_failed):
        return _invalid(trouble)
    if gating and not short:
        return Judgement(Verdict.PASS, overruled=lost_turn)
    if lost_turn:
        return _invalid(lost_turn)
    ran = [judge for judge in short if judge.state is not JudgeState.NOT_RUN]
    names = "; ".join(judge.name for judge in (soundly_failed if trouble else ran or short))
    return Judgement(Verdict.FAIL, Reason.JUDGE_FAILED, names, overruled=trouble)


def _invalid(trouble: Aborted) -> Judgement:
    return Judgement(Verdict.INVALID, trouble.reason, trouble.detail, trouble.seat)
