"""Where a run stands, folded from its events: what the live view and `ps` show."""

from __future__ import annotations

from dataclasses import dataclass, field

from runner.evidence.events import Event

_PHASES = {
    "step": "steps",
    "step-retry": "steps",
    "boot": "booting",
    "wait": "working",
    "ended": "stopping",
    "aborted": "stopping",
    "judging": "judging",
    "finished": "finished",
    "visit": "shell",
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
        fields = event.fields
        self.phase = _PHASES.get(event.kind, self.phase)
        match event.kind:
            case "started":
                self.cell, self.mode = fields["cell"], fields["mode"]
                self.timeout = fields["timeout"]
            case "boot":
                self.seats = {name: SeatProgress(since=event.elapsed) for name in fields["seats"]}
            case "seat" if seat := self.seats.get(fields["seat"]):
                seat.state, seat.since = str(fields["state"]), event.elapsed
            case "launch" if seat := self.seats.get(fields["owner"]):
                seat.model = seat.model or fields["model"] or fields["harness"]
            case "message":
                self.messages += 1
                if seat := self.seats.get(fields["sender"]):
                    seat.sent += 1
            case "spend":
                self.usd, self.usd_by_owner = fields["usd"], dict(fields["seats"])
            case "ended" | "aborted":
                self.ended_at = self.ended_at or event.elapsed
            case "judging":
                self.judge = fields["name"]
            case "judge":
                self.judge = None
