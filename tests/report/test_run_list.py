"""`cellrun runs`."""

import csv
import io
import json

import pytest

from runner.evidence.ledger.row import row_of
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Mode
from runner.report.run_list import runs_csv, runs_json, runs_table
from tests.evidence.receipts import receipt, recorded, team
from tests.schedule.nights import directly


@pytest.fixture
def runs(lab):
    (lab.root / "cells").mkdir(exist_ok=True)
    made = [
        receipt("PASS", "alpha", night="n1"),
        receipt("FAIL", "alpha", night="n2", variant="opus", variant_digest="sha256:o"),
        receipt("INVALID", "beta", night="n2"),
        receipt("PASS", "beta", **team(1.5, ("claude", "claude-sonnet-5"))),
    ]
    recorded(lab.root, *made)
    rehearsal = receipt("PASS", "alpha", mode=Mode.STAND_IN)
    (folder := lab.root / ".eval-runs" / rehearsal.run_id).mkdir(parents=True)
    rehearsal.write(folder / "receipt.json")
    return [each.run_id for each in (*made, rehearsal)]


def test_each_filter_narrows_the_list_and_a_repeated_one_widens_it(lab, runs):
    def listed(flags):
        found = directly(lab, "runs", "--json", *flags.split()).json["runs"]
        return [runs.index(each["run_id"]) for each in found]

    assert listed("") == [0, 1, 2, 3]
    assert listed("--cell al* --variant base") == [0]
    assert listed("--variant opus --variant base --night last") == [1, 2]
    assert listed("--night previous --night n2 --verdict pass --verdict INVALID") == [0, 2]
    assert listed("--cell alpha -n 1") == [1]
    assert listed("--variant opus --verdict PASS") == []
    assert listed("--rehearse") == [4]


def test_the_three_forms_give_the_same_runs(lab, runs):
    document = directly(lab, "runs", "--json").json
    records = list(csv.DictReader(io.StringIO(lab.cellrun("runs", "--csv").out)))
    table = directly(lab, "runs").out.splitlines()
    assert (document["schema"], list(document["runs"][3])) == (1, list(records[3]))
    for listed, record in zip(document["runs"], records, strict=True):
        plain = {key: value for key, value in listed.items() if not isinstance(value, list | dict)}
        assert all(record[key] == ("" if it is None else str(it)) for key, it in plain.items())
    assert (records[1]["failed_judges"], records[3]["api_equivalent_usd"]) == ("the judge", "1.5")
    assert " ".join(table[2].split()) == f"{runs[1]} alpha opus n2 FAIL 0/1 60 s $0.00 the judge"
    assert table[3].endswith("boot")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--cell alpah", "did you mean `alpha`?"),
        ("--variant opsu", "did you mean `opus`?"),
        ("--night n3", "or an id: n2, n1"),
        ("--verdict passed", "'pass', 'fail', 'invalid'"),
        ("--json --csv", "not both"),
    ],
)
def test_a_slip_is_refused_with_what_would_do(lab, runs, flags, words):
    refused = directly(lab, "runs", *flags.split())
    assert (refused.code, refused.out, words in refused.err) == (2, "", True)


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(A1)", "'\t@SUM(A1)"),
        (" -2", "' -2"),
        ('a, "b"\nc', 'a, "b"\nc'),
        ("\x1b[2J\r\0\u202e", r"\x1b[2J\x0d\x00\u202e"),
        ("café \udc80", "café ?"),
    ],
)
def test_text_stays_text(name, field):
    rows = [row_of(receipt("FAIL", judges=(JudgeResult("j", name, JudgeState.FAILED, ""),)))]
    (record,) = csv.DictReader(io.StringIO(runs_csv(rows), newline=""))
    assert record["failed_judges"] == field
    assert json.loads(runs_json(rows).encode("ascii"))["runs"][0]["failed_judges"] == [name]
    assert [line.isprintable() for line in runs_table(rows).split("\n")] == [True, True]
