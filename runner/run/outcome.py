"""What a run has found so far. The receipt is made from this, however the run ends."""

from dataclasses import dataclass, field

from runner.cell.grammar.judges import Judge
from runner.cell.model import Step
from runner.evidence.events import Aborted
from runner.evidence.receipt import JudgeResult, SeatReport
from runner.evidence.verdict import EndedBy, JudgeState, Reason, Verdict
from runner.run.patience import LostTime


@dataclass
class Outcome:
    done: bool = False
    ended_by: EndedBy = EndedBy.ABORTED
    step_exits: dict[str, int] = field(default_factory=dict)
    """By each step's `RUN_<label>_EXIT` variable."""
    results: dict[str, JudgeResult] = field(default_factory=dict)
    seats: tuple[SeatReport, ...] = ()
    dings_worked: bool | None = None
    last_screen: str | None = None
    lost: LostTime = field(default_factory=LostTime)


def verdict_of(
    fault: Aborted | None, judges: list[JudgeResult]
) -> tuple[Verdict, Reason | None, str]:
    if fault:
        return Verdict.INVALID, fault.reason, fault.detail
    gating = [judge for judge in judges if not judge.signal]
    short = [judge for judge in gating if not judge.passed]
    if gating and not short:
        return Verdict.PASS, None, ""
    failed = [judge for judge in short if judge.state is not JudgeState.NOT_RUN] or short
    return Verdict.FAIL, Reason.JUDGE_FAILED, "; ".join(judge.name for judge in failed)


def unrun_step(step: Step) -> JudgeResult:
    optional = step.required_exit is None
    return JudgeResult(str(step.owner), step.check_name, JudgeState.NOT_RUN, "not run", optional)


def unrun_judge(judge: Judge) -> JudgeResult:
    return JudgeResult(judge.id, judge.name, JudgeState.NOT_RUN, "not run", judge.signal)
