"""The pure parts of the HTML report and the live view."""

import io
import time
from types import SimpleNamespace

from runner.evidence.events import event_of
from runner.evidence.repositories import RepositoryChanges
from runner.harness.transcript import Source, ToolUse, TranscriptStep
from runner.report.html.excerpts import diff_view, excerpt, step_views
from runner.report.html.overview import spend_curve
from runner.report.html.timeline import TimelineMessage, timeline_of
from runner.report.live import LiveView
from runner.terminal.screen import Screen


def event(kind, at=0.0, **fields):
    return event_of({"event": kind, "elapsed": at, **fields})


def test_a_lane_has_a_span_for_each_state_and_a_gap_while_its_seat_is_dead():
    states = {1: "starting", 2: "busy", 4: "exited", 6: "idle"}
    changes = [event("seat", at, seat="a", state=state) for at, state in states.items()]
    timeline = timeline_of([event("boot", seats=["a"]), *changes], [], {}, 10)
    spans = [(span.start, span.end, span.state) for span in timeline.lanes[0].spans]
    assert spans == [(1, 2, "starting"), (2, 4, "busy"), (6, 10, "idle")]
    assert timeline.x(2.5) == "25.000%"
    assert [label for _, label in timeline.ticks] == ["0s", "2s", "4s", "6s", "8s"]


def test_a_sender_with_a_host_is_its_seat_and_invented_senders_share_a_lane():
    senders = ["box.a", *(f"nobody{number}" for number in range(100))]
    messages = [
        TimelineMessage(number, 1.0, sender, "b", "") for number, sender in enumerate(senders)
    ]
    timeline = timeline_of([event("boot", seats=["a", "b"])], messages, {}, 10)
    names = [lane.name for lane in timeline.lanes]
    assert names == ["nobody0", "nobody1", "nobody2", "others", "a", "b"]
    assert [names[arrow.from_lane] for arrow in timeline.arrows[::50]] == ["a", "others", "others"]


def test_a_long_file_keeps_its_start_and_end_and_says_what_is_left_out(tmp_path):
    (file := tmp_path / "log").write_text("start" + "x" * 1000 + "end")
    assert excerpt(file, 20) == f"start\n[… 988 bytes left out …]\n{'x' * 12}end"
    (link := tmp_path / "link").symlink_to(file)
    assert excerpt(link, 20) is None


def test_a_removed_line_that_looks_like_a_header_is_shown_as_removed():
    diff = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n--- a comment\n+new\n"
    kinds = [kind for kind, _ in diff_view(RepositoryChanges("r", diff=diff)).lines]
    assert kinds == ["file", "hunk", "removed", "added"]


def test_a_tool_call_is_one_line_that_unfolds_to_its_result():
    tool = ToolUse("1", "Bash", {}, commands=("make\ntest",), result="boom", failed=True)
    ran, said = step_views(
        [TranscriptStep(12, Source.AGENT, tool=tool), TranscriptStep(13, Source.AGENT, "Done.")], 10
    )
    assert (ran.at, ran.kind, ran.gist, ran.more) == (
        2,
        "failed",
        "make test",
        "make\ntest\n\nboom",
    )
    assert (said.verb, said.gist, said.more) == ("said", "Done.", "")


def test_spend_rises_by_each_runs_dollars_at_its_time():
    def row(hour, usd):
        return SimpleNamespace(completed_at=f"2026-01-01T0{hour}:00:00Z", seconds=3600, usd=usd)

    curve = spend_curve([row(1, 1.0), row(2, None), row(4, 3.0)])
    assert (curve.total, curve.path) == (4.0, "M0 100H250V75.00H500V75.00H1000V0.00H1000")
    assert spend_curve([row(1, 0.0)]) is None


def test_the_board_of_a_night_has_its_progress_and_fits_the_screen(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    seats, terminal = [f"seat{number}" for number in range(50)], io.StringIO()
    view = LiveView(terminal, verbose=False)
    for each in (
        event("night", index=3, total=9, cell="c", seconds_left=4230.9, spent_usd=2.0),
        event("started", run_id="r", cell="c", mode="live", isolation="none", timeout=60),
        event("boot", seats=seats),
        *(event("seat", seat=seat, state="idle") for seat in seats[:-1]),
        event("spend", usd=0.5, seats={}),
    ):
        view.on_event(each, time.monotonic())
    view.draw()
    screen = Screen(80, 24)
    screen.feed(terminal.getvalue().replace("\n", "\r\n").encode())
    view.close()
    assert "run 3 of 9  about 1:10:" in screen.text()
    assert "$2.50 so far" in screen.text()
    assert "● seat49" in screen.text()
    assert screen.text().endswith("and 34 more")
