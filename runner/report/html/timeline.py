"""A run's events as swimlanes. Positions are percentages of the run, so that any width fits."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from runner.cell.owner import Owner
from runner.evidence.events import (
    Booting,
    CrashReported,
    Dinged,
    Event,
    JudgeEnded,
    JudgeStarted,
    SeatChanged,
    SeatExited,
    StepEnded,
)
from runner.evidence.receipt import JudgeResult
from runner.report.text.progress import describe
from runner.util.durations import clock
from runner.util.text import one_line

MOST_MARKS = 2000
"""Of each kind in a lane. More could not be told apart."""

_TICK_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)
_MOST_TICKS = 6
_LONGEST_TITLE = 200


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    state: str
    title: str
    anchor: str | None = None


@dataclass(frozen=True)
class Mark:
    at: float
    kind: str
    title: str


@dataclass
class Lane:
    name: str
    is_seat: bool = False
    spans: list[Span] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)


@dataclass(frozen=True)
class Arrow:
    at: float
    from_lane: int
    to_lane: int
    number: int
    title: str


@dataclass(frozen=True)
class Timeline:
    length: float
    lanes: Sequence[Lane]
    arrows: Sequence[Arrow]

    def x(self, seconds: float) -> str:
        return f"{100 * min(max(seconds / self.length, 0), 1):.3f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        fits = (step for step in _TICK_STEPS if self.length / step <= _MOST_TICKS)
        step = next(fits, self.length / _MOST_TICKS)
        times = itertools.takewhile(lambda at: at < self.length * 0.96, itertools.count(0, step))
        return [(at, f"{round(at, 1):g}s" if step < 30 else clock(at)) for at in times]


@dataclass(frozen=True)
class TimelineMessage:
    number: int
    at: float
    sender: str
    to: str
    subject: str
    body: str = ""

    def __str__(self) -> str:
        return f"{self.sender} → {self.to}: {self.subject}"


def timeline_of(
    events: Sequence[Event],
    messages: Iterable[TimelineMessage],
    results: Mapping[str, JudgeResult],
    end: float,
) -> Timeline:
    """`results` are by id. `end` closes whatever is still open."""
    steps, judges = Lane("steps"), Lane("judges")
    seats: dict[str, Lane] = {}
    changes: dict[str, list[SeatChanged]] = {}
    judging_since = 0.0
    for event in events:
        at = event.elapsed
        match event:
            case Booting(names):
                seats = {name: Lane(name, is_seat=True) for name in names}
            case SeatChanged(seat):
                changes.setdefault(seat, []).append(event)
            case SeatExited(code=0):
                pass
            case Dinged(seat) | SeatExited(seat) | CrashReported(seat) if lane := seats.get(seat):
                lane.marks.append(Mark(at, event.kind, _title(at, describe(event))))
            case StepEnded(label):
                steps.spans.append(_step_span(event, results.get(str(Owner.step(label)))))
            case JudgeStarted():
                judging_since = at
            case JudgeEnded(anchor, _, state):
                title = _title(at, describe(event))
                judges.spans.append(Span(judging_since, at, state, title, anchor))
    for name, lane in seats.items():
        lane.spans += _seat_spans(changes.get(name, []), end)
        del lane.spans[MOST_MARKS:], lane.marks[MOST_MARKS:]
    messages = list(messages)
    ends = [(_lane_name(each.sender, seats), each.to) for each in messages]
    others = list(dict.fromkeys(name for pair in ends for name in pair if name not in seats))
    # Anyone can sign a message with any name, so only the first few get a lane.
    lanes = [*([steps] if steps.spans else []), *map(Lane, others[:3])]
    index = {name: len(lanes) - len(others[:3]) + at for at, name in enumerate(others[:3])}
    if others[3:]:
        index |= dict.fromkeys(others[3:], len(lanes))
        lanes.append(Lane("others"))
    index |= {name: len(lanes) + at for at, name in enumerate(seats)}
    arrows = [
        Arrow(it.at, index[sender], index[to], it.number, _title(it.at, str(it)))
        for it, (sender, to) in zip(messages, ends, strict=True)
    ]
    lanes += [*seats.values(), *([judges] if judges.spans else [])]
    return Timeline(max(end, 0.001), lanes, arrows)


def _step_span(event: StepEnded, result: JudgeResult | None) -> Span:
    """A step that may fail has no result, and nor has any step of a killed run."""
    at, title = event.elapsed, f"{event.label}: exit {event.exit}"
    if result is None:
        return Span(at, at, "idle", _title(at, title))
    return Span(at - result.seconds, at, result.state, _title(at, title), result.id)


def _seat_spans(changes: Sequence[SeatChanged], end: float) -> Iterable[Span]:
    ends = [*(event.elapsed for event in changes[1:]), end]
    for event, until in zip(changes, ends, strict=False):
        if (state := event.state) != "exited":
            title = _title(event.elapsed, f"{describe(event)} for {until - event.elapsed:.1f}s")
            yield Span(event.elapsed, until, state, title)


def _lane_name(sender: str, seats: Mapping[str, Lane]) -> str:
    """A sender may have its host in front."""
    hostless = sender.partition(".")[2]
    return hostless if sender not in seats and hostless in seats else sender


def _title(at: float, text: str) -> str:
    return f"{at:.1f}s  {one_line(text[: 2 * _LONGEST_TITLE], _LONGEST_TITLE)}"
