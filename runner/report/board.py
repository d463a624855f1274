"""Where a run stands, folded from its events: what the live view and `ps` show."""

from dataclasses import dataclass, field

from runner.evidence import events
from runner.evidence.events import Event

_PHASES: dict[type[Event], str] = {
    events.StepEnded: "steps",
    events.StepRetried: "steps",
    events.Booting: "booting",
    events.Waiting: "working",
    events.TeamEnded: "stopping",
    events.Aborted: "stopping",
    events.JudgeStarted: "judging",
    events.RunFinished: "finished",
    events.ShellOpened: "shell",
}


@dataclass
class SeatProgress:
    state: str = "starting"
    since: float = 0.0
    model: str | None = None
    sent: int = 0


@dataclass
class Board:
    cell: str = ""
    mode: str = ""
    phase: str = "preparing"
    timeout: float = 0.0
    ended_at: float | None = None
    """When the timeout stopped counting: it bounds the steps and the team, not the judges."""
    seats: dict[str, SeatProgress] = field(default_factory=dict)
    usd: float | None = 0.0
    usd_by_owner: dict[str, float | None] = field(default_factory=dict)
    messages: int = 0
    judge: str | None = None
    """The one that is running."""

    def on_event(self, event: Event) -> None:
        self.phase = _PHASES.get(type(event), self.phase)
        match event:
            case events.RunStarted():
                self.cell, self.mode, self.timeout = event.cell, event.mode, event.timeout
            case events.Booting(names):
                self.seats = {name: SeatProgress(since=event.elapsed) for name in names}
            case events.SeatChanged(name, state) if seat := self.seats.get(name):
                seat.state, seat.since = state, event.elapsed
            case events.Launched(owner, harness, model) if seat := self.seats.get(owner):
                seat.model = seat.model or model or harness
            case events.MessageSent(sender):
                self.messages += 1
                if seat := self.seats.get(sender or ""):
                    seat.sent += 1
            case events.Spent(usd, by_owner):
                self.usd, self.usd_by_owner = usd, dict(by_owner)
            case events.TeamEnded() | events.Aborted():
                self.ended_at = self.ended_at or event.elapsed
            case events.JudgeStarted(_, name):
                self.judge = name
            case events.JudgeEnded():
                self.judge = None
