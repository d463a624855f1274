"""What a run has found so far. The receipt is made from this, however the run ends."""

from dataclasses import dataclass, field

from runner.cell.grammar.judges import Judge
from runner.cell.model import Step
from runner.evidence.events import Aborted
from runner.evidence.receipt import JudgeResult, SeatReport
from runner.evidence.verdict import EndedBy, JudgeState
from runner.run.clock import RunClock


@dataclass
class Outcome:
    done: bool = False
    ended_by: EndedBy = EndedBy.ABORTED
    step_exits: dict[str, int] = field(default_factory=dict)
    """By each step's `RUN_<label>_EXIT` variable."""
    results: dict[str, JudgeResult] = field(default_factory=dict)
    seats: tuple[SeatReport, ...] = ()
    messages: int | None = None
    dings_worked: bool | None = None
    last_screen: str | None = None
    answered_at: float | None = None
    """When the requester last heard from the team, in Unix seconds."""
    sound: set[str] = field(default_factory=set)
    """The judges that ran with nothing wrong in them or around them."""
    broken_judge: Aborted | None = None
    """The first gating judge that could give no verdict, through no fault of the team's."""
    lost_turn: Aborted | None = None
    """A provider's error after a lone seat's answer, which may have been only a progress note."""
    passed_limit: str | None = None
    refused_hosts: list[str] = field(default_factory=list)
    clock: RunClock = field(default_factory=RunClock)


def unrun_step(step: Step) -> JudgeResult:
    optional = step.required_exit is None
    return JudgeResult(str(step.owner), step.check_name, JudgeState.NOT_RUN, "not run", optional)


def unrun_judge(judge: Judge) -> JudgeResult:
    return JudgeResult(judge.id, judge.name, JudgeState.NOT_RUN, "not run", judge.signal)
