"""`eval`: trials, paraphrases, and which of its runs enter the ledger."""

from xml.etree import ElementTree

import pytest

from tests.schedule.nights import ONE_SHOT, PRICE, directly, provide_claude, rows, solo
from tests.support import CLAUDE, team_kdl


def test_trials_give_a_pass_rate_and_name_the_flaky_judge(lab):
    solo(
        lab,
        "c",
        step=f"mkdir {lab.base}/first && touch lucky; true",
        judge="test -e $CATALOG/lucky",
    )
    done = lab.cellrun("eval", "c", "--trials", "2", "--json", "--junit", "out/trials.xml")
    summary = done.json["summary"]
    assert (done.code, [run["verdict"] for run in done.json["runs"]]) == (1, ["PASS", "FAIL"])
    assert summary["pass_at_k"] == {"1": 0.5, "2": 1}
    assert summary["pass_hat_k"] == {"1": 0.5, "2": 0}
    assert summary["flaky_judges"] == [{"name": "holds", "passed": 1, "failed": 1}]
    suites = ElementTree.parse(lab.root / "out/trials.xml").getroot()
    assert [suite.get("failures") for suite in suites] == ["0", "1"]
    assert not (lab.root / "evidence").exists()


@pytest.mark.sweep
def test_only_a_committed_cells_paid_runs_enter_the_ledger_and_one_budget_covers_them(lab):
    solo(lab, "c", step=ONE_SHOT)
    lab.write("cellrun.kdl", PRICE)
    provide_claude(lab)
    lab.commit()
    done = lab.cellrun("eval", "c", "--trials", "5", "--budget", "0.25")
    assert (done.code, len(rows(lab.root / "evidence"))) == (75, 2)
    assert "== 2 of 5 trials ==\nstopped: another trial is not expected to fit" in done.out

    lab.write("cells/c/fixture/note.txt", "uncommitted")
    assert "will not enter the ledger" in lab.cellrun("eval", "c").err
    assert len(rows(lab.root / "evidence")) == 2
    assert directly(lab, "overnight", "--json").json["cells"][0]["estimate_runs"] == 3


def test_a_paraphrase_replaces_the_kickoff_and_the_receipt_says_so(lab):
    judge = 'judge "heard" { exec #"grep -q "Say it another way" "$CELLRUN_EVIDENCE/bus.jsonl""#; }'
    lab.cell("c", team_kdl({"dev": CLAUDE}, judge))
    lab.write("terse.md", "Say it another way.")
    receipt = lab.rehearse("c", "--task", "terse.md")
    assert receipt["verdict"] == "PASS"
    assert receipt["task_variant"].startswith("terse.md sha256:")


def test_a_junit_file_that_cannot_be_written_is_refused_before_the_run(lab):
    solo(lab, "c")
    done = directly(lab, "eval", "c", "--junit", "cells/c/c.kdl/out.xml")
    assert (done.code, lab.events("started")) == (2, [])
