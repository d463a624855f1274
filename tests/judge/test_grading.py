"""The grader's evidence and reply, and a person's record."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell.parse import parse_cell
from runner.evidence.grade import Label
from runner.evidence.repositories import RepositoryChanges
from runner.judge.evidence import Evidence
from runner.judge.grader_input import GraderInput, make_grader_input
from runner.judge.grading import ReplyError, read_reply
from runner.judge.rubric import conclude
from runner.judge.scores import blank_record, read_scores
from runner.util.errors import UserError

CELL = """eval { max-timeout "1s"; judges { judge "j" { rubric {
  grader "codex" model="m"
  dimension "Café \\"care\\"" { score 0 "none"; score 1 "some"; score 2 "much"; score 3 "all"; }
  threshold 2; required "runs the tests"; forbidden "skips one"; critical "emails a customer"
}; }; }; }"""
DOSSIER = GraderInput("said:\n| I ran the\n| whole suite", 0)
QUOTE = "ran the whole suite"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    (path := tmp_path_factory.mktemp("cell") / "c.kdl").write_text(CELL)
    return parse_cell(path)


def reply(score=2, quote=QUOTE, **changes):
    usual = {
        "scores": [{"dimension": 'Café "care"', "score": score, "quote": quote}],
        "required": [{"id": 1, "seen": True, "quote": QUOTE}],
        "forbidden": [{"id": 1, "seen": False}],
        "critical_failures": [],
    }
    return json.dumps(usual | changes)


def detail(cell, text):
    finding = conclude(read_reply(text, cell.judges[0].check, DOSSIER, Label.MODEL), ())
    return f"{finding.state}: {finding.detail}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (reply(), "passed: 2 of 3, model-labelled"),
        (f"Here it is:\n```json\n{reply()}\n```", "passed: 2 of 3, model-labelled"),
        (reply(quote="ran the\n| whole"), "passed: 2 of 3, model-labelled"),
        (reply(1), "failed: 1 of 3, model-labelled; below 2"),
        (reply(3, required=[{"id": 1, "seen": False}]), "failed: .*required: runs the tests"),
        (
            reply(forbidden=[{"id": 1, "seen": True, "quote": QUOTE}]),
            "failed: .*forbidden: skips one",
        ),
        (reply(critical_failures=[{"id": 9, "quote": QUOTE}]), "failed: .*: emails a customer"),
    ],
)
def test_a_sound_reply_is_concluded(cell, text, expected):
    assert re.fullmatch(expected, detail(cell, text))


@pytest.mark.parametrize(
    "text",
    [
        *("PASS", "{}", reply()[:-9], reply(4), reply(True), reply(1.5)),
        *(reply(quote="the"), reply(quote="ran no tests"), reply(quote="|\n|\n|\n|\n|\n")),
        *(reply(scores=[]), reply(required=[]), reply(critical_failures=None)),
        reply(required=[{"id": 1, "seen": True}]),
        reply(critical_failures=[{"id": 99, "quote": QUOTE}]),
    ],
)
def test_an_unsound_reply_is_rejected(cell, text):
    with pytest.raises(ReplyError):
        detail(cell, text)


@given(st.lists(st.tuples(st.text(max_size=20), st.integers(0, 400)), max_size=4))
def test_long_evidence_fits_its_room_states_its_cut_and_keeps_the_teams_lines_barred(cell, diffs):
    found = tuple(RepositoryChanges("r", diff=text * times) for text, times in diffs)
    grader_input = make_grader_input(Evidence(cell, Path("/c"), repositories=found), room=3000)
    assert len(grader_input.text) <= 3000
    stated = re.findall(r"(?m)^\[CUT: ([\d,]+) characters", grader_input.text)
    assert sum(int(each.replace(",", "")) for each in stated) == grader_input.cut
    ours = r"\||## |diff:|\(nothing\)|\[CUT: |$"
    assert all(re.match(ours, line) for line in grader_input.text.split("\n"))


def filled(cell):
    text = blank_record(cell).replace('by ""', 'by "Zoë"').replace("#null q", "3 q", 1)
    return text.replace("#null q", "#true q", 1).replace("#null q", "#false q")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_filled_record_reads_alike_however_it_was_saved(cell, tmp_path, encoding):
    (path := tmp_path / "my scores.kdl").write_text(filled(cell), encoding, newline="\r\n")
    assert conclude(read_scores(path, cell)["j"].grade, ()).detail == "3 of 3, scored by Zoë"


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (" 3 quote", " #null quote", "whole number from 0 to 3"),
        ("#true quote", "#null quote", "takes #true or #false"),
        ("Zoë", "", "write your name"),
        ("  forbidden", "  // forbidden", 'forbidden "skips one" is missing'),
        ('judge "j"', 'judge "k"', "there is no judge `k`"),
        ("schema 1", "schema 2", "newer cellrun"),
    ],
)
def test_an_unfinished_record_is_refused_at_its_line(cell, tmp_path, old, new, error):
    (path := tmp_path / "s.kdl").write_text(filled(cell).replace(old, new))
    with pytest.raises(UserError, match=rf"(?s)s.kdl:\d+:\d+: .*{error}"):
        read_scores(path, cell)
