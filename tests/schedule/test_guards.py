"""What refuses a night or stops it. Each test shows too that nothing more was started."""

import json

import pytest

from runner.schedule.journal import Entry, Fate
from runner.schedule.streak import Streak
from tests.schedule.nights import (
    ONE_SHOT,
    PRICE,
    directly,
    night,
    outcomes,
    provide_claude,
    rehearsed,
    solo,
    started,
    state,
    with_workers,
)
from tests.support import ANSWER_ALL, CODEX, team_kdl


def assert_refused(lab, words, *args):
    done = directly(lab, "overnight", "--run", *args)
    assert (done.code, done.out) == (2, ""), done.err
    assert words in done.err
    assert not started(lab)
    assert not (lab.root / "CATALOG.md").exists()


def test_a_wrong_selection_is_refused(lab):
    for name in ("good", "old", "older"):
        solo(lab, name)
    lab.write("evidence/exclusions.tsv", "cell\treason\nold\tit proved nothing\n")
    lab.write("cellrun.kdl", 'retired-cells "*er" reason="too slow"')
    lab.commit()
    assert_refused(lab, "needs a selection")
    assert_refused(lab, "duplicate --cell `good`", "--cell", "good", "--cell", "good")
    assert_refused(lab, "did you mean `good`?", "--cell", "good", "--cell", "goood")
    assert_refused(lab, "retired: it proved nothing", "--cell", "old")
    assert_refused(lab, "retired: too slow", "--cell", "older")
    assert_refused(lab, "--all cannot be combined", "--all", "--cell", "good")
    assert_refused(lab, "not both", "--all", "--dry-run")
    listed = directly(lab, "overnight", "--all", "--json").json["cells"]
    assert [each["cell"] for each in listed] == ["good"]


def test_a_live_night_needs_a_clean_worktree_on_main(lab):
    solo(lab, "a")
    assert_refused(lab, "needs a git repository", "--all")
    lab.commit()
    lab.sh("git switch -qc idea")
    assert_refused(lab, "runs on `main`, and this is `idea`", "--all")
    lab.sh("git switch -q main")
    lab.write("evidence/exclusions.tsv", "cell\treason\n")
    assert_refused(lab, "dirty: evidence/exclusions.tsv", "--all")


def test_the_preflight_refuses_a_broken_cell_a_finding_of_check_and_a_damaged_ledger(lab):
    solo(lab, "good")
    solo(lab, "unpinned", step="claude -p hello")
    lab.cell("broken", "eval { max-timeuot 1; }")
    provide_claude(lab)
    lab.commit()
    assert_refused(lab, "broken.kdl:1:8", "--cell", "good", "--cell", "broken")
    assert_refused(lab, "model-pin", "--cell", "good", "--cell", "unpinned")
    lab.write("evidence/run-history.tsv", "run_id,cell\n")
    assert_refused(lab, "run-history.tsv:1", "--cell", "good")


def test_a_cli_and_a_login_are_needed_only_for_the_providers_of_the_selection(lab):
    solo(lab, "claude", step=ONE_SHOT)
    solo(lab, "codex", step="codex exec --model gpt-5.6-sol -c model_reasoning_effort=low hello")
    lab.commit()
    assert_refused(lab, "needs `claude`, which is not on PATH", "--cell", "claude")
    provide_claude(lab)
    assert_refused(lab, "needs `codex`", "--all")
    key = lab.env.pop("ANTHROPIC_API_KEY")
    assert_refused(lab, "Claude has no login", "--cell", "claude")
    lab.env["ANTHROPIC_API_KEY"] = key
    assert (night(lab, "--cell", "claude").code, started(lab)) == (0, ["claude"])


def test_a_budget_is_refused_with_an_unpriced_model(lab):
    solo(lab, "a", step=ONE_SHOT.replace("claude-sonnet-5", "homegrown"))
    assert_refused(lab, "`homegrown` is unpriced", "--all", "--rehearse", "--budget", "5")
    assert_refused(lab, "not an amount", "--all", "--rehearse", "--budget", "nan")


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("plan-limit", "quota"),
        pytest.param("429", "rate-limit", marks=pytest.mark.sweep),
        pytest.param("billing", "billing", marks=pytest.mark.sweep),
    ],
)
@pytest.mark.sweep
def test_a_hard_limit_blocks_every_night_until_it_is_acknowledged(lab, failure, cause):
    solo(lab, "a", step=ONE_SHOT, rehearsal=f'fail "one-shot" "{failure}"')
    solo(lab, "b")
    done = rehearsed(lab, "--all", "--allow-informational-reset-banner", "--json")
    assert (done.code, outcomes(done)) == (75, [("a", "INVALID"), ("b", "not-reached")])
    written = (state(lab) / "STOPPED").read_text()
    stop = json.loads(written)
    assert (stop["provider"], stop["cause"]) == ("anthropic", cause)

    blocked = directly(lab, "overnight", "--run", "--rehearse", "--cell", "b", "--fresh")
    assert (blocked.code, "--acknowledge-usage-stop" in blocked.err) == (75, True)
    assert started(lab) == ["a"]

    assert rehearsed(lab, "--cell", "b", "--acknowledge-usage-stop").code == 0
    assert not (state(lab) / "STOPPED").exists()
    assert [path.read_text() for path in state(lab).glob("archive/*/STOPPED")] == [written]


@pytest.mark.sweep
def test_the_reset_banner_lets_its_cell_finish_and_then_stops_the_night_unless_allowed(lab):
    banner = 'echo "You have 2 usage limit resets available. Run /usage to use one."\n'
    lab.cell("a", team_kdl({"dev": CODEX}), {"rehearsal/dev.sh": banner + ANSWER_ALL})
    solo(lab, "b")
    lab.write("cellrun.kdl", 'ignore "persona" "hooks" "boot-prompt" reason="a bare seat"')
    done = rehearsed(lab, "--all", "--json")
    assert (done.code, outcomes(done)) == (75, [("a", "PASS"), ("b", "not-reached")]), done.err
    stop = json.loads((state(lab) / "STOPPED").read_text())
    assert (stop["provider"], stop["cause"], started(lab)) == ("openai", "reset-banner", ["a"])

    flags = ("--fresh", "--acknowledge-usage-stop", "--allow-informational-reset-banner")
    task = lab.write("terse.md", "Go on.")
    allowed = rehearsed(lab, "--cell", "a", "--task", task, "--json", *flags)
    assert (allowed.code, outcomes(allowed)) == (0, [("a", "PASS")])
    assert not (state(lab) / "STOPPED").exists()
    assert len(lab.events("notice")) == 2


@pytest.mark.sweep
def test_two_invalid_runs_in_a_row_stop_the_night(lab):
    for name in "abc":
        solo(lab, name, step=ONE_SHOT, rehearsal='fail "one-shot" "529"')
    done = rehearsed(lab, "--all")
    assert (done.code, started(lab)) == (3, ["a", "b"])
    assert "two INVALID runs in a row" in done.out
    assert not (state(lab) / "STOPPED").exists()


@pytest.mark.sweep
def test_two_broken_cells_that_are_apart_stop_neither_jobs_nor_a_resume(lab):
    for name in "ac":
        solo(lab, name, step=ONE_SHOT, rehearsal='fail "one-shot" "529"')
    # It ends only after both broken ones have, so they end in a row.
    solo(lab, "b", step=f"until [ -e {lab.base}/go ]; do sleep 0.05; done")
    solo(lab, "d", step=f"touch {lab.base}/go")
    solo(lab, "e")
    first = rehearsed(lab, *(f"--cell={name}" for name in "abcd"), "-j", "2", "--json")
    assert [state for _, state in outcomes(first)] == ["INVALID", "PASS"] * 2
    resumed = rehearsed(lab, "--all", "--json")
    assert (resumed.json["stopped"], outcomes(resumed)[-1]) == (None, ("e", "PASS"))


def test_runs_are_in_a_row_by_their_starts_and_across_those_that_do_not_count():
    def lost(cell):
        return Entry(cell, 1, Fate.LOST)

    streak = Streak([])
    streak.leave_out(4)
    found = [streak.partner(at, lost(cell)) for at, cell in ((5, "e"), (1, "a"), (3, "c"))]
    assert found == [None, None, "e"]


def test_a_machine_that_slept_during_a_cell_gives_invalid(lab):
    solo(lab, "a")
    naps = with_workers(
        "import itertools, runner.util.clock as clock\n"
        "clock.time_asleep = itertools.count(0, 3600).__next__"
    )
    done = lab.run([*naps, "overnight", "--run", "--rehearse", "--all", "--json"])
    assert (done.code, done.json["runs"][0]["reason"]) == (3, "machine-slept")


def test_a_budget_caps_the_night_across_resumes_until_it_is_started_afresh(lab):
    dollar = "tokens input=1000000 output=0"
    solo(lab, "a", step=ONE_SHOT, rehearsal=dollar)
    solo(lab, "b", step=f"{ONE_SHOT}; sleep 600", rehearsal=dollar)
    solo(lab, "free")
    lab.write("cellrun.kdl", PRICE)

    tight = rehearsed(lab, "--all", "--budget", "1.01", "--json")
    assert outcomes(tight) == [("a", "PASS"), ("b", "over-budget"), ("free", "PASS")]
    assert (tight.code, started(lab)) == (75, ["a", "free"])

    cut = rehearsed(lab, "--all", "--budget", "1.5", "--json")
    assert (cut.code, cut.json["runs"][1]["reason"], cut.json["spent_usd"]) == (75, "budget", 2)

    fresh = rehearsed(lab, "--cell", "a", "--budget", "1.5", "--fresh", "--json")
    assert (fresh.code, fresh.json["runs"][0]["state"], fresh.json["spent_usd"]) == (0, "ran", 1)
    assert len(list(state(lab).glob("archive/*/rehearsal/attempts/*.json"))) == 3
