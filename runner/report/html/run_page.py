"""One run's folder as a page: the verdict, the judges, and what each seat did."""

import base64
import gzip
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.evidence.events import Event, read_events
from runner.evidence.folder import RunFolder
from runner.evidence.messages import Delivery, read_deliveries
from runner.evidence.receipt import JudgeResult, Receipt, SeatReport, read_receipt
from runner.evidence.repositories import read_repositories
from runner.evidence.trajectories import read_trajectories
from runner.evidence.verdict import JudgeState
from runner.harness.transcript import TranscriptStep
from runner.report.board import Board
from runner.report.html.excerpts import StepView, clipped, diff_view, ends_of, excerpt, step_views
from runner.report.html.page import render
from runner.report.html.timeline import Timeline, TimelineMessage, timeline_of
from runner.report.text.progress import describe
from runner.report.text.run import judge_word, rig_states, tally
from runner.util.errors import UserError
from runner.util.files import is_inside

MOST_MESSAGES = 2000
LONGEST_BODY = 8_000
LONGEST_OUTPUT = 128 << 10
LONGEST_SCREEN = 32 << 10

_MOST_EVENTS = 2000
_STILL_ARRIVING = 0.05
"""How long after a turn's end its last output may be recorded."""


@dataclass(frozen=True)
class JudgeView:
    result: JudgeResult
    word: str
    output: str

    @property
    def is_failure(self) -> bool:
        """It is a reason for the verdict."""
        return self.word == "FAIL"


@dataclass(frozen=True)
class SeatView:
    id: str
    report: SeatReport | None
    """None for a terminal that a step or a seat started, and in a run without a receipt."""
    recording: str | None
    """The asciicast, gzipped, in base64: small, and inert whatever the seat printed."""
    opens_at: float
    screen: str
    sent: int
    steps: Sequence[StepView]
    step_count: int


def run_page(run: RunFolder) -> str:
    """A run that is still going, or was killed, has no receipt; its page has the rest."""
    receipt = read_receipt(run.receipt) if run.receipt.exists() else None
    played = _where_the_team_played(run, receipt)
    events, board = list(read_events(played)), Board()
    try:
        for event in events:
            board.on_event(event)
        deliveries = read_deliveries(run.messages)
        names = _seat_names(played, receipt, board)
        steps = {each.seat: each.steps for each in read_trajectories(run, names)}
        first = receipt if played == run else read_receipt(played.receipt)
        zero = _zero(first, events, deliveries, steps)
        messages = _messages(deliveries, zero)
        timeline = _timeline(first, events, messages)
        own = events if played == run else list(read_events(run))
        log = [(event.elapsed, describe(event)) for event in own[:_MOST_EVENTS]]
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{run.path} has a damaged event or message log: {error!r}") from error
    judges = [
        JudgeView(judge, judge_word(judge), _judge_output(run, judge))
        for judge in (receipt.judges if receipt else ())
    ]
    reports = {seat.id: seat for seat in receipt.seats} if receipt else {}
    senders = (each.message.sender or "" for each in deliveries)
    sent = Counter(name for sender in senders for name in {sender, sender.partition(".")[2]})
    seats = [
        SeatView(
            id=name,
            report=reports.get(name),
            recording=_packed(played.recordings / f"{name}.cast"),
            opens_at=_last_of_its_work(name, board, timeline.length),
            screen=(_team_log(run, name, LONGEST_SCREEN) or "").strip("\n"),
            sent=sent[name],
            steps=step_views(steps.get(name, ()), zero),
            step_count=len(steps.get(name, ())),
        )
        for name in names
    ]
    return render(
        "run.html",
        player=any(seat.recording for seat in seats),
        run=run,
        receipt=receipt,
        board=board,
        tally=tally(receipt) if receipt else None,
        rig=rig_states(receipt.rehearsal) if receipt and receipt.rehearsal else None,
        judges=judges,
        timeline=timeline,
        seats=seats,
        messages=messages,
        message_count=len(deliveries),
        changes=[diff_view(repository) for repository in read_repositories(run)],
        log=log,
        event_count=len(own),
    )


def _where_the_team_played(run: RunFolder, receipt: Receipt | None) -> RunFolder:
    """For a regrade, the run that it goes back to, if that is still beside it."""
    seen = {run.run_id}
    while receipt and (name := receipt.regrade_of) and name not in seen and "/" not in name:
        if not (source := RunFolder(run.path.with_name(name))).receipt.is_file():
            break
        seen.add(name)
        run, receipt = source, read_receipt(source.receipt)
    return run


def _judge_output(run: RunFolder, judge: JudgeResult) -> str:
    whole = None
    if judge.step:
        whole = _team_log(run, judge.step, LONGEST_OUTPUT)
        # The team could have rewritten a step's log, so it must end as the receipt says.
        whole = whole if judge.output_tail and judge.output_tail in (whole or "") else None
    elif judge.state is not JudgeState.CARRIED:
        log = run.judge_output / f"{judge.id}.log"
        whole = excerpt(log, LONGEST_OUTPUT) if is_inside(log, run.judge_output) else None
    return (whole or judge.output_tail).rstrip()


def _team_log(run: RunFolder, name: str, limit: int) -> str | None:
    """The team may have left a link there, to any file of the operator's."""
    path = run.world / "logs" / f"{name}.log"
    return excerpt(path, limit) if is_inside(path, run.world) else None


def _zero(
    receipt: Receipt | None,
    events: Sequence[Event],
    deliveries: Sequence[Delivery],
    steps: Mapping[str, Sequence[TranscriptStep]],
) -> float:
    """When the run began, in Unix seconds. A regrade shows an earlier team, from its first act."""
    firsts = [*(each.at for each in deliveries[:1]), *(each[0].at for each in steps.values())]
    if events and not (receipt and receipt.regrade_of):
        return events[0].at - events[0].elapsed
    return min(firsts, default=0.0)


def _messages(deliveries: Sequence[Delivery], zero: float) -> list[TimelineMessage]:
    return [
        TimelineMessage(
            number=number,
            at=each.at - zero,
            sender=(each.message.sender or "(unsigned)")[:200],
            to=each.to,
            subject=(each.message.subject or "(no subject)")[:500],
            body=clipped(each.message.body.strip("\n"), LONGEST_BODY),
        )
        for number, each in ends_of(list(enumerate(deliveries, 1)), MOST_MESSAGES)
    ]


def _timeline(
    receipt: Receipt | None, events: Sequence[Event], messages: Sequence[TimelineMessage]
) -> Timeline:
    results = {judge.id: judge for judge in receipt.judges} if receipt else {}
    drawn = () if receipt and receipt.regrade_of else messages
    return timeline_of(events, drawn, results, events[-1].elapsed if events else 0.0)


def _seat_names(run: RunFolder, receipt: Receipt | None, board: Board) -> list[str]:
    declared = [seat.id for seat in receipt.seats] if receipt else []
    recorded = sorted(path.stem for path in run.recordings.glob("*.cast"))
    return list(dict.fromkeys([*declared, *board.seats, *recorded]))


def _last_of_its_work(name: str, board: Board, end: float) -> float:
    """A CLI clears its screen as it is stopped, so its replay opens just before that."""
    seat, stopped = board.seats.get(name), board.ended_at or end
    left_by_itself = seat and seat.state == "exited" and seat.since <= stopped
    return end if left_by_itself else stopped + _STILL_ARRIVING


def _packed(recording: Path) -> str | None:
    if not recording.is_file():
        return None
    data = recording.read_bytes()
    whole_lines = data[: data.rfind(b"\n") + 1]
    return base64.b64encode(gzip.compress(whole_lines, compresslevel=6, mtime=0)).decode()
