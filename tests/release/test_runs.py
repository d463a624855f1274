"""Today's code opens the runs, the evidence and the corpus that a release left."""

import json

import pytest

from tests.release import sample
from tests.support import wait_for


def results(receipt):
    return {judge["id"]: (judge["state"], judge["passed"]) for judge in receipt["judges"]}


def test_the_sample_is_as_it_was_sealed(release):
    """A rename across the repository, or a file that git ignored, would spoil every other test."""
    assert sample.digest_of(release.folder) == (release.folder / sample.SEAL).read_text().strip()


def test_a_report_shows_a_teams_run(lab, upgraded):
    page = lab.cellrun("report", upgraded.runs["team"], "-o", "-")
    assert page.code == 0, page.err
    for shown in (
        "PASS duo",
        "Greet, please.",
        "The greeting is mended.",
        "Answers the requester",
        "+hello",
        "echo hello &gt; greeting.txt",
        "gpt-5.6-sol",
    ):
        assert shown in page.out


def test_a_report_shows_what_a_killed_run_had_done(lab, upgraded):
    assert lab.cellrun("report", upgraded.runs["killed"]).code == 0
    page = (upgraded.run_folder("killed") / "report.html").read_text()
    assert "no receipt" in page
    assert "worker crash: hand" in page


@pytest.mark.sweep
def test_the_corpus_report_shows_the_ledger_and_the_probes(lab, upgraded):
    page = lab.cellrun("report", "-o", "-").out
    for shown in (upgraded.runs["wrong"], upgraded.runs["right"], "off-by-one", "misspelt"):
        assert shown in page


def test_a_regrade_of_a_teams_run_finds_what_the_release_found(lab, upgraded):
    then = upgraded.receipt("team")
    now = upgraded.holds("regrade", lab.cellrun("regrade", then["run_id"], "--json")).json
    assert (now["verdict"], now["regrade_of"]) == ("PASS", then["run_id"])
    assert results(now) == results(then)
    assert now["judges"][-1]["grade"]["total"] == 1
    for kept in ("digests", "task_variant", "mode"):
        assert now[kept] == then[kept]
    assert now["seats"] == [seat | {"turns": None} for seat in then["seats"]]


def test_a_regrade_of_a_regrade_carries_its_results_and_can_fail(lab, upgraded):
    lab.write("cells/_shared/judges/has.sh", 'grep -x 6 "$CATALOG/$1"\n')
    done = lab.cellrun("regrade", upgraded.runs["regrade"], "--judge", "total", "--json")
    now = upgraded.holds("regrade --judge", done).json
    assert (done.code, now["verdict"]) == (1, "FAIL")
    assert results(now) == results(upgraded.receipt("regrade")) | {"total": ("failed", False)}
    assert results(now)["units"] == ("carried", True)
    assert now["digests"]["world"] == upgraded.digests["tally"]["world"]
    assert now["digests"]["judges"] != upgraded.digests["tally"]["judges"]


def test_a_shell_opens_a_stored_world(lab, upgraded):
    script = """
        git -C work log --format='%an %s'
        st2 message ls requester --count
        pty list --json
        grep '"visit"' "$CELLRUN_EVIDENCE/events.jsonl"
        exit 9
    """
    done = lab.cellrun("shell", upgraded.runs["team"], "-c", script)
    assert done.code == 9, done.err
    *lines, terminals, visit = done.out.splitlines()
    assert lines == ["duo.dev Mend the greeting", "tester Greet", "1"]
    assert [each["name"] for each in json.loads(terminals)] == ["duo.dev", "duo.lead"]
    assert json.loads(visit).keys() >= {"event", "at", "elapsed"}


def test_a_shell_opens_a_kept_catalog(lab, upgraded):
    (kept,) = lab.tmp.glob("*/catalog/total.txt")
    kept.write_text("edited since\n")
    script = "cat total.txt input; echo $RUN_add_EXIT"
    done = lab.cellrun("shell", upgraded.runs["model-free"], "--kept", "-c", script)
    assert done.out == "edited since\n2\n3\n0\n", done.err


def test_a_rehearsal_is_drafted_from_a_stored_run(lab, upgraded):
    done = lab.cellrun("new", "--rehearsal-from", upgraded.runs["team"], "--force")
    assert done.code == 0, done.err
    draft = lab.root / "cells/duo/rehearsal"
    assert "It is committed." in (draft / "messages/2.md").read_text()
    assert "+hello" in (draft / "commits/1.patch").read_text()


def test_a_killed_run_is_not_running_and_clean_takes_only_what_was_free(lab, upgraded):
    assert upgraded.holds("ps", lab.cellrun("ps", "--json")).json["runs"] == []
    folders = {part: upgraded.run_folder(part) for part in upgraded.runs}
    assert len(list(lab.tmp.iterdir())) == 2

    cleaned = upgraded.holds("clean", lab.cellrun("clean", "--all", "--json")).json
    spared = {part for part, folder in folders.items() if folder.exists()}
    assert spared == {"right", "wrong", "in flight", "unrecorded", "pending"}
    assert str(folders["killed"]) in cleaned["runs"]
    assert list(lab.tmp.iterdir()) == []
    assert len(upgraded.ledger()) == 3


def test_status_finds_every_result_and_probing_current(lab, upgraded):
    status = upgraded.holds("status", lab.cellrun("status", "--json")).json
    cells = {each["cell"]: each for each in status["cells"]}
    ran = {name: (each["state"], each["last_result"]) for name, each in cells.items()}
    assert {name: state for name, state in ran.items() if state != ("never-run", None)} == {
        "tally": ("passing", "PASS 3/3"),
        "right": ("passing", "PASS 2/2"),
        "wrong": ("failing", "FAIL 1/2"),
    }
    # A probing is current only while all three of its cell's digests are the same.
    probed = {name: each["probing"] for name, each in cells.items() if each["probing"]}
    stale = {name: each["stale"] for name, each in probed.items()}
    assert stale == dict.fromkeys(("tally", "duo", "right", "wrong", "late", "graded"), False)
    assert probed["duo"]["strength"] == "defect 1/1 gameability - zero-action 1/1"
    assert probed["graded"]["strength"].startswith("defect 1/1")
    assert upgraded.runs["stopper"] in status["stopped"]


@pytest.mark.sweep
def test_an_edit_still_makes_a_stored_result_stale(lab, upgraded):
    (lab.root / "cells/tally/fixture/add.sh").chmod(0o644)
    lab.write("cells/duo/probes/misspelt/duo.dev.sh", "true\n")
    lab.write("cells/right/README.md", "This counts for nothing.\n")
    cells = lab.cellrun("status", "--json").json["cells"]
    assert [each["cell"] for each in cells if each["state"] == "stale"] == ["tally"]
    probed = (each for each in cells if each["probing"])
    assert {each["cell"] for each in probed if each["probing"]["stale"]} == {"tally", "duo"}


def test_probing_again_stores_what_the_release_stored(lab, upgraded):
    stored = lab.root / "evidence/probes/tally.json"
    then = json.loads(stored.read_text())
    stored.unlink()
    done = lab.cellrun("probe", "tally", "--auto", "--strict", "--json")
    assert upgraded.holds("probe --auto", done).json["digests"] == upgraded.digests["tally"]
    # No judge looks at the file that the second step leaves, which is a concern.
    assert done.code == 1
    now = json.loads(stored.read_text())
    for kept in ("digests", "verdict", "strength", "never_failed"):
        assert now[kept] == then[kept]
    upgraded.holds_files("probe", "probe")


def test_the_catalog_script_that_init_wrote_finds_the_catalog_current(lab, upgraded):
    done = lab.run(["bin/generate-catalog.sh", "--check"])
    assert (done.code, done.out) == (0, "CATALOG.md is up to date\n"), done.err


def test_the_privacy_script_that_init_wrote_finds_a_leak(lab, upgraded):
    done = lab.run(["bin/check-no-pii.sh", "--json", "terse.md"], env={"PII_TOKENS": "please"})
    assert upgraded.holds("check, a finding", done).code == 1
    assert [each["rule"] for each in done.json["findings"]] == ["private-token"]


def test_check_passes_the_corpus_and_replaces_the_old_cache(lab, upgraded):
    check = ["bin/check-corpus.sh", "--json"]
    cold = upgraded.holds("check", lab.run(check))
    assert (cold.code, cold.json["cached"]) == (0, False)
    # Midnight, or a change to the checkout, makes one more check cold.
    warm = wait_for(lambda: (it := lab.run(check).json)["cached"] and it)
    assert {key: warm[key] for key in upgraded.facts["check"]} == upgraded.facts["check"]
    upgraded.holds_files("check", "check cache")


def test_the_stored_completion_script_completes(lab, upgraded):
    script = """
        . ~/cellrun.bash
        complete=$(complete -p cellrun | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        COMP_WORDS=(cellrun eval ta) COMP_CWORD=2
        $complete cellrun
        echo "${COMPREPLY[@]}"
    """
    assert lab.sh(script).out == "tally\n"
