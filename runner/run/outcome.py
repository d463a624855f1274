"""What a run has found so far. The receipt is made from this, however the run ends."""

from __future__ import annotations

from dataclasses import dataclass, field

from runner.evidence.receipt import JudgeResult, Notice, ProviderFailure, SeatReport
from runner.evidence.verdict import EndedBy, JudgeState, Reason, Verdict


@dataclass(frozen=True)
class Fault:
    """Why the rig failed."""

    reason: Reason
    detail: str
    seat: str | None = None


@dataclass
class Outcome:
    fault: Fault | None = None
    last_screen: str | None = None
    done: bool = False
    ended_by: EndedBy = EndedBy.ABORTED
    step_exits: dict[str, int] = field(default_factory=dict)
    """By each step's `RUN_<label>_EXIT` variable."""
    results: dict[str, JudgeResult] = field(default_factory=dict)
    seats: tuple[SeatReport, ...] = ()
    dings_worked: bool | None = None
    provider_errors: list[ProviderFailure] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    regrade_of: str | None = None


def verdict_of(
    fault: Fault | None, judges: list[JudgeResult]
) -> tuple[Verdict, Reason | None, str]:
    if fault:
        return Verdict.INVALID, fault.reason, fault.detail
    gating = [judge for judge in judges if not judge.signal]
    short = [judge for judge in gating if not judge.passed]
    if gating and not short:
        return Verdict.PASS, None, ""
    failed = [judge for judge in short if judge.state is not JudgeState.NOT_RUN] or short
    return Verdict.FAIL, Reason.JUDGE_FAILED, "; ".join(judge.name for judge in failed)
