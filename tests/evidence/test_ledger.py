import csv
import io
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.cell.corpus import Corpus
from runner.evidence.ledger import tsv
from runner.evidence.ledger.history import live_runs, read_ledger
from runner.evidence.ledger.recorder import portable
from runner.evidence.ledger.row import row_of
from runner.evidence.verdict import Mode
from runner.provider.base import TokenCount
from runner.spec.place import SourceError
from runner.util.text import text_lines
from tests.evidence.receipts import receipt, recorded, team

HEADER = (
    "run_id cell completed_at_utc source_commit st2_commit harness model effort duration_seconds "
    "result score usage_json cleanup receipt"
).replace(" ", "\t")
MIXED = team(1.5, ("claude", "claude-sonnet-5"), ("codex", "gpt-5.6-sol"), output=7)


def resaved(text, change=lambda row: row, **dialect):
    out = io.StringIO()
    rows = (change(line.split("\t")) for line in text.splitlines())
    csv.writer(out, delimiter="\t", **dialect).writerows(rows)
    return out.getvalue()


def test_a_row_has_the_fourteen_columns_and_is_written_once(tmp_path):
    run = receipt("FAIL", **MIXED)
    recorder = recorded(tmp_path, run, run)
    header, line = recorder.ledger_file.read_text().splitlines()
    fields = line.split("\t")
    assert header == HEADER
    assert fields[5:11] == ["mixed", "claude-sonnet-5+gpt-5.6-sol", "medium", "60", "FAIL", "0/1"]
    assert fields[12:] == ["green", f"evidence/receipts/{run.run_id}.json"]
    usage = json.loads(fields[11])
    assert (usage["declared_seats"], usage["codex"]["output_tokens"]) == (2, 7)
    assert (usage["cellrun"]["schema"], usage["cellrun"]["isolation"]) == (1, run.isolation)
    assert read_ledger(recorder.folder).rows == (row_of(run),)


def test_rows_in_st2s_form_are_read_and_added_to(tmp_path):
    codex = '{"input_tokens":900,"cached_input_tokens":800,"output_tokens":5,"total_tokens":905}'
    usage = f'{{"declared_seats":1,"codex":{codex},"api_equivalent_usd":0.25000000}}'
    old = f"old\tc\t2025-07-28T13:27:18Z\t{'c' * 40}\t{'d' * 40}\tCodex\tm\tlow\t9\tPASS\t2/2"
    (tmp_path / "evidence").mkdir()
    (tmp_path / "evidence/run-history.tsv").write_text(f"{HEADER}\n{old}\t{usage}\tgreen\tx.json")
    first, second = read_ledger(recorded(tmp_path, receipt()).folder).rows
    assert (first.usd, first.tokens) == (0.25, {"codex": TokenCount(100, 0, 800, 5)})
    assert (first.is_stale(receipt().digests), second.is_stale(receipt().digests)) == (None, False)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip("\n").encode(),
        lambda text: text.replace("T00:01:00Z", " 05:31:00+05:30").encode(),
        lambda text: text.replace("run_id", "Run ID").encode(),
        lambda text: f"\n{text}\n\t\t\t\n\n".encode(),
        lambda text: resaved(text).encode("utf-16"),
        lambda text: resaved(text, quoting=csv.QUOTE_ALL).rstrip().encode(),
        lambda text: resaved(text, lambda row: [*reversed(row), ""]).encode(),
    ],
    ids=["bom-crlf", "cr", "unended", "zone", "words", "blanks", "utf-16", "quoted", "reordered"],
)
def test_a_ledger_that_was_saved_again_reads_the_same_and_takes_more_rows(tmp_path, save):
    runs = [receipt(cell="café", **MIXED), receipt("INVALID"), receipt("FAIL")]
    recorder = recorded(tmp_path, *runs[:2])
    recorder.ledger_file.write_bytes(save(recorder.ledger_file.read_text()))
    assert recorder.repair() == []
    ledger = read_ledger(recorded(tmp_path, runs[2]).folder)
    assert (ledger.rows, ledger.problems) == (tuple(map(row_of, runs)), ())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("\t1/1\t", "\t01-Jan\t", "`score` is `01-Jan`"),
        ("2026-01-01T00:01:00Z", "1/1/2026 0:01", "`completed_at_utc`"),
        ("2026-01-01T00:01", "2026-13-01T00:01", "is not a time"),
        ("a" * 40, "1.2E+39", "`source_commit`"),
        ("\tPASS\t", "\tOK\t", "`result` is `OK`"),
        ('"schema":1', '"schema":2', "a newer cellrun"),
        (':0.0,"', ':NaN,"', "`api_equivalent_usd` cannot be nan"),
        ('{"declared', "[" * 5000, "`usage_json` cannot be read"),
        ("\tgreen", "", "13 tab-separated fields"),
        ("\tgreen", "\t ", "`cleanup` is empty"),
        ("\t60\t", "\t-60\t", "cannot take less than no time"),
        ('"output_tokens":0', '"output_tokens":true', "`output_tokens` cannot be True"),
        ('"calls":0,"input_tokens":0', '"input_tokens":-1', "`input_tokens` cannot be -1"),
        ('"bubblewrap"', '"jail"', "`cellrun.isolation` cannot be 'jail'"),
        ('"world":', '"word":', "missing required field `world`"),
        ('"failed_judges":[]', '"failed_judges":[1]', "`cellrun.failed_judges` cannot be [1]"),
        ('"calls"', f'"{"x" * 140_000}"', "field larger than field limit"),
    ],
    ids=itertools.count(),
)
def test_a_damaged_line_is_named_and_hides_no_other(tmp_path, old, new, words):
    recorder = recorded(tmp_path, receipt(), receipt())
    recorder.ledger_file.write_text(recorder.ledger_file.read_text().replace(old, new, 1))
    assert recorder.repair() == []
    ledger = read_ledger(recorder.folder)
    (problem,) = ledger.problems
    assert (problem.place.line, words in problem.message, len(ledger.rows)) == (2, True, 1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("\t", ";", "separated by semicolons"),
        ("\t", ",", "separated by commas"),
        ("run_id", "Our runs\nrun_id", "the first line is not the header: `Our runs`"),
        ("\tscore", "", "lacks the column `score`"),
    ],
)
def test_a_header_that_cannot_be_used_is_named_and_takes_no_row(tmp_path, old, new, words):
    path = recorded(tmp_path, receipt()).ledger_file
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(SourceError, match=words):
        recorded(tmp_path, receipt())
    assert path.read_text() == damaged


@given(st.data())
def test_a_ledger_cut_at_any_byte_is_repaired_from_the_receipts(tmp_path_factory, data):
    recorder = recorded(tmp_path_factory.mktemp("cut"), receipt(), receipt(cell="é"))
    whole = recorder.ledger_file.read_bytes()
    near_the_end = st.integers(len(whole) - 60, len(whole) - 2)
    cut = data.draw(st.integers(len(HEADER), len(whole) - 2) | near_the_end)
    recorder.ledger_file.write_bytes(whole[:cut])
    assert recorder.repair()
    assert recorder.ledger_file.read_bytes() == whole


SAVES = {
    "as-is": lambda text: text.encode(),
    "bom-crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "unended": lambda text: text.rstrip("\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "reordered": lambda text: resaved(text, lambda row: row[::-1]).encode(),
    "wider": lambda text: resaved(text, lambda row: ["note", *row]).encode(),
}


@settings(max_examples=30)
@given(
    st.sampled_from(list(SAVES)),
    st.lists(st.none() | st.integers(0, 50) | st.integers(0, 1200), max_size=3),
)
def test_crashes_while_appending_lose_and_repeat_no_row(tmp_path_factory, save, crashes):
    """A crash loses that many bytes from the end of the row. Its run is recorded again later."""
    root, runs = tmp_path_factory.mktemp("crash"), [receipt(cell="é")]
    path = recorded(root, *runs).ledger_file
    path.write_bytes(SAVES[save](path.read_text()))
    for lost in [*crashes, None]:
        runs.append(receipt("FAIL", environment={"A": "\t\n\udc80"}))
        recorded(root, runs[-1])
        data, newline = path.read_bytes(), "\n".encode("utf-16-le" if save == "utf-16" else "ascii")
        start = data.rindex(newline, 0, -len(newline)) + len(newline)
        path.write_bytes(data[: max(start, len(data) - (lost or 0))])
    ledger = read_ledger(recorded(root, *runs).folder)
    assert (sorted(ledger.rows, key=lambda row: row.run_id[-6:]), ledger.problems) == (
        [*map(row_of, runs)],
        (),
    )


def test_appending_reads_only_the_header(tmp_path, monkeypatch):
    def noting(path, limit):
        for line in text_lines(path, limit):
            seen.append(line)
            yield line

    recorder, seen = recorded(tmp_path, receipt(), receipt()), []
    monkeypatch.setattr(tsv, "text_lines", noting)
    recorded(tmp_path, receipt())
    assert seen == [f"{HEADER}\n"]
    assert len(read_ledger(recorder.folder).rows) == 3


def test_git_merges_the_ledgers_of_two_machines(lab):
    def record_on(branch, run):
        assert lab.sh(f"git switch -qc {branch} main").code == 0
        recorded(lab.root, run)
        assert lab.sh("git add -A && git commit -qm night").code == 0

    lab.write("README.md", "")
    lab.commit()
    late, early = receipt(completed_at="2026-01-02T00:00:00Z"), receipt("FAIL")
    record_on("theirs", early)
    record_on("ours", late)
    assert lab.sh("git merge --no-edit theirs").code == 0
    ledger = read_ledger(lab.root / "evidence")
    assert (ledger.rows, ledger.problems) == ((row_of(early), row_of(late)), ())


def test_conflict_markers_and_a_repeated_run_are_named(tmp_path):
    path = recorded(tmp_path, receipt(), receipt()).ledger_file
    _, ours, theirs = path.read_text().splitlines()
    path.write_text("\n".join([HEADER, "<<<<<<< HEAD", ours, "=======", theirs, ">>>>>>> b", ours]))
    ledger = read_ledger(path.parent)
    said = {each.place.line: each.message for each in ledger.problems}
    assert (len(ledger.rows), said.pop(7)) == (2, "line 3 has this run too")
    assert [line for line, message in said.items() if "merge conflict" in message] == [2, 4, 6]


def test_a_clock_that_stepped_back_leaves_a_row_that_can_be_read(tmp_path):
    ledger = read_ledger(recorded(tmp_path, receipt(duration_seconds=-57.0)).folder)
    assert ([row.seconds for row in ledger.rows], ledger.problems) == ([0], ())


def test_writers_at_once_lose_and_repeat_no_row(tmp_path):
    runs = [receipt() for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda run: recorded(tmp_path, run), runs * 2))
    ledger = read_ledger(tmp_path / "evidence")
    assert (sorted(row.run_id for row in ledger.rows), ledger.problems) == (
        [run.run_id for run in runs],
        (),
    )


def test_a_rehearsal_never_enters_the_ledger_even_by_repair(tmp_path):
    recorder, rehearsal = recorded(tmp_path, receipt()), receipt(mode=Mode.STAND_IN)
    with pytest.raises(ValueError, match="does not belong"):
        recorded(tmp_path, rehearsal)
    rehearsal.write(recorder.receipts / f"{rehearsal.run_id}.json")
    assert (recorder.repair(), len(read_ledger(recorder.folder).rows)) == ([], 1)


def test_a_paid_run_outside_the_ledger_still_counts_as_spend(tmp_path):
    kept, other, free = receipt(**MIXED), receipt(**MIXED), receipt(mode=Mode.STAND_IN, **MIXED)
    for run in (kept, other, free):
        (tmp_path / ".eval-runs" / run.run_id).mkdir(parents=True)
        run.write(tmp_path / ".eval-runs" / run.run_id / "receipt.json")
    ledger = read_ledger(recorded(tmp_path, kept).folder)
    assert [row.usd for row in live_runs(Corpus(tmp_path), ledger)] == [1.5, 1.5]


def test_a_portable_receipt_names_no_folder_of_the_machine():
    home = "/".join(["", "home", "someone"])
    said = f"/x/c/a.py, /x/c-2, {home}/.cache and docs/x/b"
    run = receipt(detail=said, catalog="/x/c", last_screen="me@example.com")
    expected = "$CATALOG/a.py, $TMPDIR/c-2, ~/.cache and docs/x/b"
    assert portable(run, {"/x": "$TMPDIR", "/x/c": "$CATALOG"}) == replace(
        run, detail=expected, catalog=None, last_screen=None
    )
