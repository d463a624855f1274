"""The live view: lines that scroll, above a board that is redrawn in place."""

import time
from collections.abc import Iterator
from typing import IO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from runner.evidence.events import Event, JudgeEnded, NextInQueue, RunStarted
from runner.evidence.verdict import Mode
from runner.report.board import Board
from runner.report.text.progress import progress_line
from runner.util.durations import clock
from runner.util.text import dollars, one_line, plural

_BAR = 20
_WIDEST_NAME = 32
_SEAT_STYLES = {"busy": "green", "running": "green", "starting": "yellow", "blocked": "red"}
_JUDGE_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "error": ("!", "red")}
_LINE_STYLES = {"message": "", "note": "", "payer": "", "aborted": "red", "crash": "yellow"}


class LiveView:
    """The board is up only while a run is, so that between runs the caller can print freely."""

    def __init__(self, terminal: IO[str], *, verbose: bool) -> None:
        self._console = Console(file=terminal, force_terminal=True, highlight=False, markup=False)
        self._verbose = verbose
        self._board = Board()
        self._began = 0.0
        self._night: tuple[NextInQueue, float] | None = None
        self._lines: list[Text] = []
        self._live: Live | None = None

    def on_event(self, event: Event, at: float) -> None:
        if isinstance(event, NextInQueue):
            self._night = (event, at)
        elif isinstance(event, RunStarted):
            self._board, self._began = Board(), at - event.elapsed
        self._board.on_event(event)
        if isinstance(event, JudgeEnded):
            self._lines.append(_judge_line(event))
        elif line := progress_line(event, verbose=self._verbose):
            self._lines.append(Text(line, _LINE_STYLES.get(event.kind, "dim")))

    def draw(self) -> None:
        if self._board.cell and self._board.phase != "finished":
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
        board, elapsed = self._board, now - self._began
        yield Text()
        if self._night:
            yield self._night_row(*self._night, now)
        used = board.ended_at or elapsed
        yield Text.assemble(
            (one_line(board.cell), "bold"),
            (f"  {board.phase}  ", "cyan"),
            _bar(used, board.timeout),
            f"  {clock(used)} of {clock(board.timeout)}",
            f"  {plural(board.messages, 'message')}" if board.seats else "",
            f"  {dollars(board.usd)}" if board.mode == Mode.LIVE else ("  rehearsal: free", "dim"),
        )
        room = max(self._console.height - 8, 1)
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
        spent, left = night.spent_usd, night.seconds_left
        if self._board.mode == Mode.LIVE and spent is not None:
            spent += self._board.usd or 0.0
        return Text.assemble(
            ("night  ", "bold"),
            _bar(night.index - 1, night.total),
            f"  run {night.index} of {night.total}",
            "" if left is None else f"  about {clock(left - (now - at))} left",
            f"  {dollars(spent)} so far" if self._board.mode == Mode.LIVE else "",
        )


def _bar(part: float, whole: float) -> Text:
    filled = min(round(_BAR * part / whole), _BAR) if whole else 0
    return Text.assemble(("━" * filled, "cyan"), ("─" * (_BAR - filled), "dim"))


def _judge_line(judge: JudgeEnded) -> Text:
    mark, style = _JUDGE_MARKS.get(judge.state, ("-", "yellow"))
    detail = "" if judge.state == "passed" else f"  ({one_line(judge.detail, 200)})"
    return Text.assemble((f"{mark} ", style), one_line(judge.name, 200), (detail, "dim"))
