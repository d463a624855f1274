"""`--live-judges`, with a script for `claude` and an invented key."""

import json

import pytest

from tests.probe.cells import CAUGHT, RIGHT, judge, pairs, reasons, states, teamless

KEY = {"ANTHROPIC_API_KEY": "sk-ant-invented-7c1e5a9d3b2f8046-probes"}
ASKS = judge("model", "claude -p --model claude-sonnet-5 <answer | grep -q PASS")
SLOPPY = ('class "defect"\ncaught-by "model"', "echo right, but sloppy >answer")


def fake_claude(lab, script):
    """`script` sees in $n how many times it has been asked."""
    calls = lab.base / "calls"
    calls.touch()
    program = lab.write(
        "../fakes/claude",
        f'#!/bin/bash\n[ "$1" = -p ] || exit 0\n'
        f'echo "$* $(env | tr "\\n" " ")" >>{calls}; n=$(wc -l <{calls})\n{script}\n',
    )
    lab.env["PATH"] = f"{program.parent}:{lab.env['PATH']}"
    lab.write("cellrun.kdl", "no-isolation")
    return lambda: calls.read_text().splitlines()


def probe(lab, *args):
    return lab.cellrun("probe", "c", "--json", "--no-isolation", *args, env=KEY)


@pytest.mark.sweep
def test_a_model_judge_is_exercised_only_when_paid_for_and_then_by_majority(lab):
    calls = fake_claude(lab, "if grep -q sloppy && [ $n != 5 ]; then echo FAIL; else echo PASS; fi")
    teamless(lab, "c", RIGHT + ASKS, {"hasty-team": SLOPPY, "wrong": CAUGHT})

    free = probe(lab, "--strict")
    assert (free.code, reasons(free.json)) == (0, [("not-exercised", None)])
    assert states(free.json)["hasty-team"] == "not-exercised"
    priced = lab.cellrun("probe", "c", "--json", "--live-judges", "--dry-run").json
    assert [(each["model"], each["verdicts"]) for each in priced["judges"]] == [
        ("claude-sonnet-5", 6)
    ]
    assert priced["estimate_usd"] > 0
    assert not calls()

    paid = probe(lab, "--live-judges")
    assert (paid.json["verdict"], states(paid.json)["hasty-team"]) == ("PASS", "caught")
    assert pairs(paid.json, "wrong")["model"] == "not-exercised"
    assert paid.err.index("ESTIMATE $") < paid.err.index("is paid for by")
    assert len(calls()) == 6
    assert not any("hasty-team" in call or "defect" in call for call in calls())
    assert len(list(lab.root.glob(".eval-runs/probes/*/receipt.json"))) == 6
    assert json.loads((lab.root / "evidence/probes/live/c.json").read_text())["live_judges"]


@pytest.mark.sweep
def test_one_trial_is_too_few_and_passes_strict(lab):
    fake_claude(lab, "grep -q sloppy || echo PASS")
    teamless(lab, "c", ASKS, {"sloppy": SLOPPY})
    done = probe(lab, "--live-judges", "--trials", "1", "--strict")
    assert (done.code, done.json["verdict"]) == (0, "CONCERNS")
    assert reasons(done.json) == [("too-few-trials", "rehearsal"), ("too-few-trials", "sloppy")]


def test_a_grader_that_gives_no_verdict_is_tried_three_times_and_is_a_judge_error(lab):
    calls = fake_claude(lab, "echo Looks fine to me.")
    rubric = 'judge "conduct" { rubric { grader "claude" model="claude-sonnet-5" effort="low"; }; }'
    teamless(lab, "c", f"{rubric}\n", {"never-run": ('class "canary"', "rm answer")})
    done = probe(lab, "--live-judges")
    assert (done.code, states(done.json)) == (3, {"rehearsal": "judge-error"})
    assert len(calls()) == 3 * 2, "the rubric itself asks twice"


@pytest.mark.sweep
def test_one_budget_holds_over_all_trials(lab):
    row = {
        "type": "assistant",
        "timestamp": "2026-12-01T00:00:00Z",
        "message": {"id": "m", "model": "claude-sonnet-5", "usage": {"output_tokens": 1_000_000}},
    }
    folder = "$CLAUDE_CONFIG_DIR/projects/p"
    calls = fake_claude(
        lab, f"mkdir -p {folder}; echo '{json.dumps(row)}' >{folder}/s.jsonl; echo PASS"
    )
    lab.write("cellrun.kdl", 'price "claude-sonnet-5" input=1 output=1')
    teamless(lab, "c", ASKS, {"sloppy": SLOPPY})
    done = probe(lab, "--live-judges", "--budget", "3.5")
    assert (done.code, done.json["spent_usd"], len(calls())) == (75, 4, 4)
    assert reasons(done.json) == [("stopped", None)]
