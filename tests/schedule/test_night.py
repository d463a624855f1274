"""Nights that run: their order, their evidence, and their resumes."""

import json
import re
import shutil
from xml.etree import ElementTree

import psutil
import pytest

from tests.schedule.nights import (
    ONE_SHOT,
    PRICE,
    assert_recorded_once,
    directly,
    night,
    outcomes,
    provide_claude,
    rehearsed,
    rows,
    solo,
    started,
    state,
)
from tests.support import finish, wait_for


def why(lab, *flags):
    preview = directly(lab, "overnight", "--all", "--json", *flags).json
    return {cell["cell"]: (cell["skip"], cell["why"]) for cell in preview["cells"]}


def test_a_live_night_records_each_run_and_a_resume_runs_only_what_it_must(lab):
    solo(lab, "paid", step=ONE_SHOT)
    solo(lab, "fails", judge='echo "$CATALOG/x" "$SPEC_DIR" "$HOME"; false')
    solo(lab, "free")
    lab.write("cellrun.kdl", PRICE)
    provide_claude(lab)
    lab.commit()
    evidence = lab.root / "evidence"
    cells = ("--cell", "paid", "--cell", "fails", "--cell", "free")

    first = night(lab, *cells, "--junit", "out/night.xml")
    assert (first.code, started(lab)) == (1, ["paid", "fails", "free"]), first.err
    assert first.out.endswith("NIGHT: 2 PASS / 1 FAIL / 0 INVALID / 0 not run\n")
    assert "[FAIL] holds" in first.out
    assert (state(lab) / "summary.txt").read_text() == first.out
    junit = ElementTree.parse(lab.root / "out/night.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("6", "1")

    assert_recorded_once(lab.root / ".eval-runs", evidence)
    paid, failed, _ = rows(evidence)
    assert [paid[name] for name in ("harness", "model", "effort", "result", "score")] == [
        *("Claude", "claude-sonnet-5", "-", "PASS", "2/2")
    ]
    assert json.loads(paid["usage_json"])["api_equivalent_usd"] == 0.1
    receipt = (lab.root / failed["receipt"]).read_text()
    assert "$CATALOG/x $CORPUS/cells/fails $SCRATCH/judging/home" in receipt
    assert str(lab.base) not in receipt
    assert directly(lab, "catalog", "--check").code == 0

    # The night's own files are not dirt, and removing its runs repeats none of them.
    for folder in lab.root.glob(".eval-runs/*Z-*"):
        shutil.rmtree(folder)
    again = directly(lab, "overnight", "--run", *cells, "--junit", "out/night.xml")
    assert (again.code, started(lab)) == (1, [])
    assert "nothing to run. --fresh starts a new night" in again.out

    lab.write("cells/free/fixture/note.txt", "two\n")
    lab.write("cells/paid/README.md", "Words change no result.\n")
    lab.commit()
    edited = night(lab, "--all", "--json")
    assert (started(lab), edited.json["spent_usd"]) == (["free"], 0.1)
    assert [row["cell"] for row in rows(evidence)] == ["paid", "fails", "free", "free"]

    assert why(lab, "--retry-failed")["fails"] == (False, "it failed, and --retry-failed was given")
    assert not any(skip for skip, _ in why(lab, "--rehearse").values())


@pytest.mark.sweep
def test_a_rehearsed_night_runs_on_any_branch_and_writes_only_under_its_state_folder(lab):
    solo(lab, "a", judge="false")
    solo(lab, "b")
    lab.commit()
    lab.sh("git switch -qc idea && echo dirt > dirt.txt")
    folder = lab.base / "my state é"

    def outside():
        every = (*lab.root.rglob("*"), *lab.home.rglob("*"), *lab.tmp.rglob("*"))
        return {path: path.stat().st_mtime_ns for path in every}

    before = outside()
    done = rehearsed(lab, "--all", "--fail-fast", "--json", "--state-dir", folder)
    assert (done.code, outcomes(done)) == (1, [("a", "FAIL"), ("b", "not-reached")])
    assert outside() == before
    assert [row["cell"] for row in rows(folder / "rehearsal/evidence")] == ["a"]

    # A wrong judge is mended by the regrade that the dry run names, and the night accepts it.
    solo(lab, "a", judge="true")
    skip, reason = why(lab, "--rehearse", "--state-dir", folder)["a"]
    command = re.fullmatch("only its judges changed, and `cellrun regrade '(.+)'` is free", reason)
    assert (skip, lab.cellrun("regrade", command[1]).code) == (False, 0)
    resumed = rehearsed(lab, "--all", "--json", "--state-dir", folder)
    assert [(run["state"], run["verdict"]) for run in resumed.json["runs"]] == [
        ("skipped", "PASS"),
        ("ran", "PASS"),
    ]


@pytest.mark.sweep
def test_trials_go_round_the_cells_and_a_retried_failure_stays_in_the_pass_rate(lab):
    solo(lab, "flaky", judge=f"test -e {lab.base}/fixed")
    solo(lab, "sound")
    assert rehearsed(lab, "--cell", "flaky").code == 1
    (lab.base / "fixed").touch()

    done = rehearsed(lab, "--all", "--trials", "2", "--retry-failed", "--json")
    assert (done.code, started(lab)) == (0, ["flaky", "flaky", "sound", "flaky", "sound"])
    rates = done.json["summary"]["flaky"]
    assert (rates["passed"], rates["failed"]) == (2, 1)
    assert rates["flaky_judges"] == [{"name": "holds", "passed": 2, "failed": 1}]
    assert (
        "pass rate 2/3 = 67% (95% Wilson: 21% to 94%)" in (state(lab) / "summary.txt").read_text()
    )


def test_a_detached_night_outlives_its_caller_holds_the_lock_and_ends_cleanly(lab):
    solo(lab, "a", step="sleep 600")
    solo(lab, "b")
    pid = rehearsed(lab, "--all", "--detach", "--json").json["pid"]
    wait_for(lambda: started(lab))
    assert "still running, or was killed" in (state(lab) / "summary.txt").read_text()

    second = directly(lab, "overnight", "--run", "--rehearse", "--cell", "b")
    assert (second.code, f"another night (pid {pid})" in second.err) == (2, True)

    psutil.Process(pid).terminate()
    wait_for(lambda: not lab.processes(), "the night to end")
    assert "== night: 1 of 2, a ==" in (state(lab) / "night.log").read_text()
    summary = json.loads((state(lab) / "summary.json").read_text())
    assert (summary["exit_code"], summary["stopped"]) == (143, "stopped by SIGTERM")
    assert started(lab) == ["a"]
    assert why(lab, "--rehearse")["a"] == (False, "its last run was INVALID (terminated)")


def test_a_cell_edited_after_the_preflight_is_not_started(lab):
    solo(lab, "a", step=f"until [ -e {lab.base}/go ]; do sleep 0.05; done")
    solo(lab, "b")
    process = lab.start("overnight", "--run", "--rehearse", "--all", "--json")
    wait_for(lambda: started(lab))
    lab.write("cells/b/fixture/note.txt", "unchecked\n")
    (lab.base / "go").touch()
    done = finish(process)
    assert (done.code, outcomes(done)) == (3, [("a", "PASS"), ("b", "refused")])
    assert started(lab) == ["a"]
