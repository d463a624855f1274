"""The live view: lines that scroll, above a board that is redrawn in place."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from runner.evidence.events import (
    Event,
    JudgeEnded,
    LeftQueue,
    NextInQueue,
    RunFinished,
    RunStarted,
)
from runner.evidence.verdict import Mode
from runner.provider.prices import sum_usd
from runner.report.board import Board
from runner.report.text.progress import JobNames, progress_line
from runner.util.durations import clock
from runner.util.text import dollars, one_line, plural

_BAR = 20
_WIDEST_NAME = 32
_SEAT_STYLES = {"busy": "green", "running": "green", "starting": "yellow", "blocked": "red"}
_JUDGE_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "error": ("!", "red")}
_TROUBLE = ("aborted", "crash", "payer")
_LINE_STYLES = {"message": "", "note": "", "payer": "", "aborted": "red", "crash": "yellow"}


@dataclass
class _Run:
    board: Board
    began: float
    name: str


class LiveView:
    """The board is up only while a run is, so that between runs the caller can print freely."""

    def __init__(self, terminal: IO[str], *, verbose: bool) -> None:
        self._console = Console(file=terminal, force_terminal=True, highlight=False, markup=False)
        self._verbose = verbose
        self._runs: dict[int, _Run] = {}
        """Those that are going on, by job."""
        self._names = JobNames()
        self._night: tuple[NextInQueue, float] | None = None
        self._spent: float | None = 0.0
        self._lines: list[Text] = []
        self._live: Live | None = None

    def on_event(self, event: Event, at: float) -> None:
        prefix = self._names.prefix(event)
        if isinstance(event, NextInQueue):
            self._night = (event, at)
        if isinstance(event, NextInQueue | LeftQueue):
            self._spent = event.spent_usd
        elif isinstance(event, RunStarted):
            name = prefix.removesuffix(" | ") or one_line(event.cell)
            self._runs[event.job] = _Run(Board(), at - event.elapsed, name)
        if isinstance(event, RunFinished | LeftQueue):
            self._runs.pop(event.job, None)
        elif run := self._runs.get(event.job):
            run.board.on_event(event)
        # Beside other runs, the board tells how each goes, and only trouble gets a line.
        if prefix and not (self._verbose or event.kind in _TROUBLE):
            return
        if isinstance(event, JudgeEnded):
            self._lines.append(Text(prefix, "dim") + _judge_line(event))
        elif line := progress_line(event, verbose=self._verbose):
            self._lines.append(Text(prefix + line, _LINE_STYLES.get(event.kind, "dim")))

    def draw(self) -> None:
        if self._runs:
            rows = Text("\n", no_wrap=True, overflow="ellipsis").join(self._rows(time.monotonic()))
            self._live = self._live or self._open()
            self._live.update(rows, refresh=True)
        else:
            self.close()
        if self._lines:
            lines, self._lines = self._lines, []
            self._console.print(Text("\n").join(lines), soft_wrap=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        # Started again, it would erase as many lines as it last drew.
        self._live = None

    def _open(self) -> Live:
        live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        live.start()
        # A killed cellrun could not show the cursor again.
        self._console.show_cursor(True)
        return live

    def _rows(self, now: float) -> Iterator[Text]:
        yield Text()
        if self._night:
            yield self._night_row(*self._night, now)
        runs, room = list(self._runs.values()), max(self._console.height - 8, 1)
        width = min(max(len(run.name) for run in runs), 2 * _WIDEST_NAME)
        yield from (_run_row(run, now, width) for run in runs[:room])
        if hidden := len(runs[room:]):
            yield Text(f"and {hidden} more", "dim")
        if len(runs) == 1 and not (self._night and self._night[0].jobs > 1):
            yield from self._seat_rows(runs[0].board, now - runs[0].began, room)

    def _seat_rows(self, board: Board, elapsed: float, room: int) -> Iterator[Text]:
        # When they do not all fit, those at work are the ones to see.
        busy_first = sorted(board.seats, key=lambda n: board.seats[n].state not in _SEAT_STYLES)
        shown = list(board.seats) if len(board.seats) <= room else busy_first[:room]
        width = min(max(map(len, shown), default=0), _WIDEST_NAME)
        for name in shown:
            seat = board.seats[name]
            style = _SEAT_STYLES.get(seat.state, "dim")
            yield Text.assemble(
                ("  ● " if seat.state in _SEAT_STYLES else "  ○ ", style),
                f"{one_line(name):<{width}}  ",
                (f"{seat.state:<8}", style),
                f" {clock(elapsed - seat.since):>5}  {seat.sent:>3} sent",
                f"  {dollars(board.usd_by_owner.get(name, 0.0)):>8}" if seat.model else "",
                (f"  {one_line(seat.model or '')}", "dim"),
            )
        if hidden := len(board.seats) - len(shown):
            yield Text(f"    and {hidden} more", "dim")
        if board.judge:
            yield Text(f"  … {one_line(board.judge)}")

    def _night_row(self, night: NextInQueue, at: float, now: float) -> Text:
        boards, left = [run.board for run in self._runs.values()], night.seconds_left
        spent = sum_usd([self._spent, *(board.usd or 0.0 for board in boards)])
        over = night.index - len(boards)
        together = f"  {over} of {night.total} done, {len(boards)} running"
        return Text.assemble(
            ("night  ", "bold"),
            _bar(over, night.total),
            together if night.jobs > 1 else f"  run {night.index} of {night.total}",
            "" if left is None else f"  about {clock(left - (now - at))} left",
            f"  {dollars(spent)} so far" if boards[0].mode == Mode.LIVE else "",
        )


def _run_row(run: _Run, now: float, width: int) -> Text:
    board = run.board
    used = board.ended_at or now - run.began
    return Text.assemble(
        (f"{run.name:<{width}}", "bold"),
        (f"  {board.phase:<9}  ", "cyan"),
        _bar(used, board.timeout),
        f"  {clock(used)} of {clock(board.timeout)}",
        f"  {plural(board.messages, 'message')}" if board.seats else "",
        f"  {dollars(board.usd)}" if board.mode == Mode.LIVE else ("  rehearsal: free", "dim"),
    )


def _bar(part: float, whole: float) -> Text:
    filled = min(round(_BAR * part / whole), _BAR) if whole else 0
    return Text.assemble(("━" * filled, "cyan"), ("─" * (_BAR - filled), "dim"))


def _judge_line(judge: JudgeEnded) -> Text:
    mark, style = _JUDGE_MARKS.get(judge.state, ("-", "yellow"))
    detail = "" if judge.state == "passed" else f"  ({one_line(judge.detail, 200)})"
    return Text.assemble((f"{mark} ", style), one_line(judge.name, 200), (detail, "dim"))
