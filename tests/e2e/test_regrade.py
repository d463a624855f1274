"""`cellrun regrade`: today's judges on a stored world."""

import re
import shutil

import pytest

from tests.schedule.nights import ONE_SHOT, directly, solo
from tests.support import CLAUDE, team_kdl

WORKTREE = (
    "git init -q main && git -C main commit -q --allow-empty -m one && "
    "git -C main worktree add -q ../linked && git -C linked commit -q --allow-empty -m two"
)
VERDICTS = """
for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  st2 message reply "$name" -m PASS
  st2 message archive "$name"
done
"""


def test_a_mended_judge_regrades_a_world_with_a_linked_worktree_and_starts_no_seat(lab):
    def declare(subject):
        judges = (
            'judge "asked" { ask "dev" "PASS if all is well"; }\n'
            'judge "commit" { exec #"git -C "$CATALOG/linked" log -1 --format=%s | '
            f'grep -x {subject} && rm "$CATALOG/linked/.git""#; }}'
        )
        step = f'run "clone" {{ command "{WORKTREE}"; }}'
        lab.cell("c", team_kdl({"dev": CLAUDE}, judges, more=step), {"rehearsal/dev.sh": VERDICTS})

    declare("wrong")
    first = lab.rehearse("c")
    untouched = (lab.run_folder(first) / "receipt.json").read_bytes()
    assert first["verdict"] == "FAIL"

    declare("two")
    lab.write("cells/c/fixture/later.txt", "The team never saw this.")
    done = lab.cellrun("regrade", "c", "--judge", "commit")
    assert done.code == 0, done.out
    assert "== output of commit ==\n  | two\n" in done.out
    assert "  failed → passed: commit\n  the verdict: FAIL → PASS\n" in done.out
    assert "carried, not run again: asked" in done.out
    assert "the cell's world has changed since" in done.out

    # The judge wrecked the worktree, but only in its own copy.
    again = lab.cellrun("regrade", first["run_id"], "--json").json
    assert (again["verdict"], again["regrade_of"]) == ("PASS", first["run_id"])
    assert (again["mode"], again["digests"]["world"]) == ("stand-in", first["digests"]["world"])
    assert [judge["state"] for judge in again["judges"]] == ["passed", "carried", "passed"]
    assert (len(lab.events("boot")), len(lab.events("step"))) == (1, 1)
    assert (lab.run_folder(first) / "receipt.json").read_bytes() == untouched

    for name, words in (("asked", "needs a live seat"), ("comit", "did you mean `commit`?")):
        refused = directly(lab, "regrade", "last", "--judge", name)
        assert (refused.code, words in refused.err) == (2, True)


@pytest.mark.sweep
def test_a_run_that_the_rig_cut_short_stays_invalid_and_a_moved_corpus_regrades(lab):
    solo(lab, "c", step=f"{ONE_SHOT}; sleep 600", rehearsal='fail "one-shot" "529"')
    first = lab.rehearse("c")
    lab.root = shutil.move(lab.root, lab.base / "moved")
    done = lab.cellrun("regrade", "last", "--json")
    assert (done.code, done.json["reason"]) == (3, "provider-outage")

    shutil.rmtree(lab.run_folder(first) / "world")
    refused = directly(lab, "regrade", first["run_id"])
    assert (refused.code, "has no stored world" in refused.err) == (2, True)


@pytest.mark.sweep
def test_a_persons_scores_take_the_place_of_a_rubrics_model(lab):
    rubric = 'judge "conduct" { rubric { grader "claude" model="claude-sonnet-5" effort="low"; }; }'
    lab.cell(
        "c",
        f'eval {{ run "work" {{ command "true"; }}; max-timeout "90s"; judges {{ {rubric}; }}; }}',
    )
    assert lab.rehearse("c")["verdict"] == "FAIL"  # No script plays the grader.

    blank = directly(lab, "regrade", "c", "--blank-scores").out
    lab.write("scores.kdl", blank)
    refused = directly(lab, "regrade", "c", "--scores", "scores.kdl")
    assert (refused.code, "`scored-by` is empty" in refused.err) == (2, True)

    lab.write("scores.kdl", blank.replace("#null", "2").replace('scored-by ""', 'scored-by "me"'))
    scored = lab.cellrun("regrade", "c", "--scores", "scores.kdl", "--json").json
    assert (scored["verdict"], scored["judges"][-1]["grade"]["grader"]) == ("PASS", "me")


@pytest.mark.sweep
def test_the_page_of_a_regrade_shows_the_timeline_and_the_screens_of_the_team(lab):
    lab.cell("c", team_kdl({"dev": "st2 message send requester --subject THE-SUBJECT -m done"}))
    first = lab.eval("c")
    for _ in range(2):
        again = lab.cellrun("regrade", "c", "--json").json
    pages = [lab.cellrun("report", run, "-o", "-").out for run in (first["run_id"], "c")]
    drawn = [re.search(r'(?s)<section id="timeline".*?</section>', page)[0] for page in pages]
    assert (drawn[0], again["run_id"] in pages[1]) == (drawn[1], True)
    assert "THE-SUBJECT" in drawn[1]


def test_clean_keeps_a_cells_latest_run_beside_its_regrade(lab):
    solo(lab, "c")
    run = lab.eval("c")
    assert lab.cellrun("regrade", "last").code == 0
    assert lab.cellrun("clean", "--older-than", "0s").code == 0
    assert lab.run_folder(run).exists()
