"""Today's code takes up the nights that a release left unfinished."""

import json

import pytest

from tests.release.cells import CALL_USD

CELLS = [word for cell in ("tally", "right", "wrong", "late") for word in ("--cell", cell)]


def states(done):
    return [(run["cell"], run["state"], run["verdict"]) for run in done.json["runs"]]


def test_a_stopped_night_refuses_and_then_pays_only_for_the_run_that_was_killed(lab, upgraded):
    stop = lab.root / ".eval-runs/overnight/STOPPED"
    # The sample's stop is a rehearsal's, which no longer blocks a live night.
    stop.write_text(stop.read_text().replace('"rehearsed": true', '"rehearsed": false'))
    reason, before = stop.read_text(), upgraded.ledger()

    refused = lab.run(["bin/overnight.sh", "--run", *CELLS, "--json"])
    assert upgraded.holds("overnight, stopped", refused).code == 75
    assert refused.json["stop"].items() >= json.loads(reason).items()
    assert (upgraded.paid_calls(), stop.read_text()) == ([], reason)

    resumed = lab.cellrun("overnight", "--run", *CELLS, "--json", "--acknowledge-usage-stop")
    assert upgraded.holds("overnight, resumed", resumed).code == 1
    assert states(resumed) == [
        ("tally", "skipped", "PASS"),
        ("right", "skipped", "PASS"),
        ("wrong", "skipped", "FAIL"),
        ("late", "ran", "PASS"),
    ]
    assert upgraded.paid_calls() == ["late"]
    # `right`, `wrong`, and `late` twice: what the killed run spent still counts.
    assert resumed.json["spent_usd"] == pytest.approx(4 * CALL_USD)
    assert [each.read_text() for each in stop.parent.glob("archive/*/STOPPED")] == [reason]
    upgraded.holds_files("night", "attempt", "summary", "ledger", "committed receipt", "event")

    again = lab.cellrun("overnight", "--run", *CELLS, "--json")
    assert [state for _, state, _ in states(again)] == ["skipped"] * 4
    assert upgraded.paid_calls() == ["late"]
    after = upgraded.ledger()
    assert after[: len(before)] == before
    # `pending` is a paid eval that was killed before it could record its result.
    added = [upgraded.runs["pending"], resumed.json["runs"][-1]["run_id"]]
    assert [row["run_id"] for row in after[len(before) :]] == added


def test_a_result_that_a_killed_night_had_not_recorded_is_adopted(lab, upgraded):
    run_id = upgraded.runs["unrecorded"]
    assert run_id not in [row["run_id"] for row in upgraded.ledger()]
    side = ("--state-dir", lab.base / "side-night", "--cell", "right")
    done = lab.cellrun("overnight", "--run", *side, "--json")
    assert (states(done), done.json["runs"][0]["run_id"]) == (
        [("right", "skipped", "PASS")],
        run_id,
    )
    assert upgraded.paid_calls() == []
    assert [row["result"] for row in upgraded.ledger() if row["run_id"] == run_id] == ["PASS"]
    assert (lab.root / f"evidence/receipts/{run_id}.json").exists()


def test_a_preview_knows_what_is_done_and_what_it_cost(lab, upgraded):
    lab.cell("broken", "eval {")
    done = upgraded.holds("overnight", lab.cellrun("overnight", "--all", "--budget", "5", "--json"))
    preview = done.json
    assert (done.code, len(preview["broken"])) == (2, 1)
    cells = {each["cell"]: each for each in preview["cells"]}
    assert {name for name, each in cells.items() if each["skip"]} == {"tally", "right", "wrong"}
    assert cells["wrong"]["estimate_basis"] == "history"
    assert cells["wrong"]["estimate_usd"]["expected"] == pytest.approx(CALL_USD)
    assert preview["spent_usd"] == pytest.approx(3 * CALL_USD)


def test_a_rehearsed_night_resumes_and_is_stopped_by_the_same_limit(lab, upgraded):
    cells = ("--cell", "right", "--cell", "limit", "--acknowledge-usage-stop")
    done = lab.cellrun("overnight", "--run", "--rehearse", *cells, "--json")
    assert upgraded.holds("overnight, cut short", done).code == 75
    assert states(done) == [("right", "skipped", "PASS"), ("limit", "ran", "INVALID")]
    (receipt,) = lab.root.glob(f".eval-runs/**/{done.json['runs'][1]['run_id']}/receipt.json")
    assert json.loads(receipt.read_text())["digests"] == upgraded.digests["limit"]
    upgraded.holds_files("limit", "stop", "receipt", "event", "attempt")


@pytest.mark.sweep
def test_a_report_shows_the_latest_night(lab, upgraded):
    assert lab.cellrun("report", "--night").code == 0
    assert "scripted plan-limit" in (lab.root / ".eval-runs/overnight/report.html").read_text()
    assert (
        upgraded.runs["rehearsed"] in (upgraded.run_folder("rehearsed") / "report.html").read_text()
    )
