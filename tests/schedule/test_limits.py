"""Plan limits, deadlines, telling someone, and what CI wants of a night."""

import json
import re
import shlex
import shutil
import time
from unittest import mock

import pytest
import yaml

from runner.util.clock import iso_time
from tests.schedule.nights import (
    ONE_SHOT,
    directly,
    night,
    outcomes,
    rehearsed,
    solo,
    started,
    state,
)
from tests.support import (
    ANSWER_ALL,
    CELLRUN,
    CLAUDE,
    CODEX,
    ROOT,
    finish,
    require,
    team_kdl,
    wait_for,
)

OTHER_PROVIDER = "codex exec --model gpt-5.6-sol -c model_reasoning_effort=low hello"
TELL = 'cat >"$HOME/told-$CELLRUN_EVENT"; echo "$CELLRUN_EVENT $CELLRUN_EXIT_CODE" >>"$HOME/events"'


def stop(lab, resets_in, **more):
    fields = {"schema": 1, "cause": "quota", "provider": "anthropic", "message": "limit"}
    fields |= {"resets_at": iso_time(time.time() + resets_in), **more}
    return lab.write(".eval-runs/overnight/STOPPED", json.dumps(fields))


def test_a_night_waits_out_a_limit_while_another_provider_runs_and_then_finishes(lab):
    """The first night is killed in its wait, and the second finds that the reset is near."""
    limit = 'fail "one-shot" "plan-limit" until="%s"'
    solo(lab, "a", step=ONE_SHOT, rehearsal=limit % iso_time(time.time() + 3600))
    solo(lab, "b", step=ONE_SHOT)
    solo(lab, "c", step=OTHER_PROVIDER)
    args = (
        "overnight",
        "--run",
        "--rehearse",
        "--all",
        "--wait-for-reset",
        "--json",
        "--notify",
        TELL,
    )
    first = lab.start(*args)
    wait_for(
        lambda: len(lab.events("finished")) == 2 and (lab.home / "events").exists(), "the wait"
    )
    assert (started(lab), first.poll()) == (["a", "c"], None)
    assert "Waiting: anthropic has reached a limit" in (lab.home / "told-waiting").read_text()
    first.kill()
    finish(first)

    lab.write("cells/a/rehearsal/rehearsal.kdl", "")
    stop(lab, 1, rehearsed=True)
    done = lab.cellrun(*args)
    assert (done.code, outcomes(done)) == (0, [(name, "PASS") for name in "abc"])
    assert not (state(lab) / "STOPPED").exists()
    assert len(list(state(lab).glob("archive/*/STOPPED"))) == 1
    assert (lab.home / "events").read_text().splitlines()[-1] == "ended 0"


@pytest.mark.sweep
@pytest.mark.parametrize("launch", [CLAUDE, CODEX])
def test_a_night_sleeps_until_the_reset_that_a_real_cli_reports(lab, real_clis, launch):
    reset = int(time.time()) + 45
    limit = f'fail "dev" "plan-limit" until="{iso_time(reset)}"'
    files = {"rehearsal/dev.sh": ANSWER_ALL, "rehearsal/rehearsal.kdl": limit}
    lab.cell("a", team_kdl({"dev": launch}), files)
    lab.write("cellrun.kdl", 'ignore "persona" "hooks" "boot-prompt" reason="a bare seat"')
    done = rehearsed(lab, "--real-cli", "--all", "--wait-for-reset", "--json")
    assert (done.code, outcomes(done), started(lab)) == (0, [("a", "PASS")], ["a", "a"])
    assert max(event["at"] for event in lab.events("started")) > reset


@pytest.mark.sweep
def test_no_run_starts_for_a_plan_that_is_used_up_to_the_share_allowed(lab, real_clis):
    files = {"rehearsal/dev.sh": ANSWER_ALL, "rehearsal/rehearsal.kdl": "plan-use five-hour=85"}
    lab.cell("a", team_kdl({"dev": CODEX}), files)
    solo(lab, "b", step=OTHER_PROVIDER)
    solo(lab, "c")
    lab.write("cellrun.kdl", 'ignore "persona" "hooks" "boot-prompt" reason="a bare seat"')
    for _ in range(2):  # A resume remembers.
        done = rehearsed(lab, "--real-cli", "--all", "--max-plan-use", "80", "--json")
        assert (done.code, outcomes(done)) == (
            75,
            [("a", "PASS"), ("b", "over-plan"), ("c", "PASS")],
        )
    assert "5-hour window is 85% used" in done.json["runs"][1]["detail"]
    assert not (state(lab) / "STOPPED").exists()


@pytest.mark.parametrize(
    "more", [{"resets_at": None}, {"cause": "reset-banner"}, {"resets_at": "soon"}]
)
def test_waiting_clears_no_stop_that_needs_a_person(lab, more):
    solo(lab, "a")
    stop(lab, -60, rehearsed=True, **more)
    done = directly(
        lab, "overnight", "--run", "--rehearse", "--all", "--wait-for-reset", "--notify", TELL
    )
    assert (done.code, started(lab), (lab.home / "events").read_text()) == (75, [], "stopped 75\n")


@pytest.mark.sweep
def test_a_reset_after_the_deadline_is_not_waited_for_and_nothing_too_long_is_started(lab):
    solo(lab, "claude", step=ONE_SHOT)
    slow = solo(lab, "slow") / "slow.kdl"
    slow.write_text(slow.read_text().replace("120s", "10h"))
    solo(lab, "quick")
    lab.commit()
    lab.env["TZ"] = "EAST-5"
    until = ("--until", time.strftime("%H:%M", time.gmtime(time.time() + 6 * 3600)))
    done = night(lab, "--cell", "slow", "--cell", "quick", *until, "--json")
    assert (done.code, outcomes(done)) == (75, [("slow", "out-of-time"), ("quick", "PASS")])
    file = stop(lab, 7200, rehearsed=True)
    asked = ("overnight", "--rehearse", "--cell", "claude", "--wait-for-reset", *until)
    assert "0 of 1 run would finish" in " ".join(lab.cellrun(*asked).out.split())
    done = lab.cellrun(*asked, "--run", "--json")
    assert (outcomes(done), file.exists()) == ([("claude", "out-of-time")], True)


@pytest.mark.sweep
def test_a_spoiled_run_that_is_not_repeated_stays_in_the_summary(lab):
    limit = f'fail "one-shot" "plan-limit" until="{iso_time(time.time() + 7200)}"'
    solo(lab, "a", step=ONE_SHOT, rehearsal=limit)
    until = ("--until", iso_time(time.time() + 3600))
    tell = ("--notify", 'echo "$CELLRUN_HEADLINE" >"$HOME/told"')
    done = rehearsed(lab, "--all", "--wait-for-reset", *until, *tell, "--json")
    assert (done.code, outcomes(done)) == (75, [("a", "INVALID")])
    for file in (state(lab) / "summary.txt", lab.home / "told"):
        assert "it was not repeated: anthropic has reached a limit" in file.read_text()


@pytest.mark.parametrize(("flags", "code"), [(["--rehearse"], 75), ([], 2)])
def test_a_night_that_is_blocked_or_refused_leaves_no_earlier_nights_files(lab, flags, code):
    solo(lab, "a")
    stop(lab, 60)
    xml, page = (lab.write(name, "PASS") for name in ("out.xml", "out.md"))
    done = directly(lab, "overnight", "--run", "--all", *flags, "--junit", xml, "--markdown", page)
    assert (done.code, 'errors="1"' in xml.read_text()) == (code, True)
    assert page.read_text().startswith("## No night took place\n\n")


def test_a_night_warns_of_an_exclusive_pattern_that_fits_no_cell(lab):
    solo(lab, "web-shop")
    lab.write("cellrun.kdl", 'exclusive "web-*" "web-shpo"')
    warned = [it for it in rehearsed(lab, "--all").err.splitlines() if "exclusive" in it]
    assert warned == [
        "warning: cellrun.kdl:1: no cell matches `web-shpo`, so it makes none exclusive; "
        "did you mean `web-shop`?"
    ]


def test_a_rehearsal_neither_blocks_a_live_night_nor_clears_or_replaces_its_stop(lab):
    solo(lab, "limited", step=ONE_SHOT, rehearsal='fail "one-shot" "plan-limit"')
    solo(lab, "free")
    lab.commit()
    assert rehearsed(lab, "--cell", "limited").code == 75
    assert night(lab, "--cell", "free").code == 0
    assert directly(lab, "overnight", "--run", "--rehearse", "--cell", "free").code == 75
    real = stop(lab, -60)
    before = real.read_text()
    done = rehearsed(lab, "--cell", "limited", "--acknowledge-usage-stop", "--wait-for-reset")
    assert (done.code, real.read_text(), started(lab).count("limited")) == (75, before, 2)


def test_a_notify_command_that_fails_changes_nothing_and_a_refusal_is_told_too(lab):
    solo(lab, "a")
    lab.write("cellrun.kdl", f'notify #"{TELL}; echo no route >&2; exit 7"#')
    done = rehearsed(lab, "--all")
    assert (done.code, (lab.home / "told-ended").read_text()) == (0, done.out)
    assert "the notify command exited 7: no route" in (state(lab) / "night.log").read_text()
    assert directly(lab, "overnight", "--run", "--all").code == 2
    assert "needs a git repository" in (lab.home / "told-refused").read_text()


@pytest.mark.sweep
def test_a_detached_checkout_runs_for_ci_and_equal_failures_are_told_once(lab):
    solo(lab, "bad", judge="echo '<b>```'; false")
    for name in ("good", "well"):
        solo(lab, name)
    lab.commit()
    lab.sh("git checkout -q --detach")
    assert "--any-branch" in directly(lab, "overnight", "--run", "--all").err
    args = ("--all", "--any-branch", "--trials", "2", "-j", "2", "--markdown", "out/summary.md")
    done = night(lab, *args, "--min-pass-rate", "66%")
    assert (done.code, done.out.count("[FAIL] holds")) == (0, 1), done.out
    assert all(text in done.out for text in ("bad #1-2: FAIL", "good #2 ", "4/6 = 66.67%, meets"))
    page = (lab.root / "out/summary.md").read_text()
    assert page.startswith("## Night: 4 PASS / 2 FAIL / 0 INVALID / 0 not run\n")
    assert "\n        | <b>```\n" in page
    assert night(lab, *args, "--min-pass-rate", "0.7").code == 1


def test_the_page_counts_a_nights_runs_as_the_terminal_does(lab):
    solo(lab, "a", judge="false")
    done = rehearsed(lab, "--all", "--trials", "3", "--fail-fast")
    assert "NIGHT: 0 PASS / 1 FAIL / 0 INVALID / 2 not run" in done.out
    page = directly(lab, "report", "--night", "-o", "-").out
    assert ">1 FAIL<" in page
    assert ">2 not run<" in page


@pytest.mark.sweep
def test_a_cell_that_is_refused_or_keeps_breaking_costs_only_itself(lab):
    solo(lab, "a", step=ONE_SHOT, rehearsal='fail "one-shot" "529"')
    for name in "bc":
        solo(lab, name, judge="no-such-tool-anywhere")
    solo(lab, "d")
    lab.write("cellrun.kdl", 'variant "two" { cells "a"; }\nvariant "three" { cells "a"; }')
    arms = [word for name in ("base", "two", "three") for word in ("--variant", name)]
    done = rehearsed(lab, "--all", *arms, "--json")
    states = [state for _, state in outcomes(done)]
    assert states == ["INVALID", "INVALID", "refused", "refused", "refused", "PASS"]


def test_the_preflight_finds_a_missing_runtime_a_full_disk_and_evidence_that_is_no_folder(lab):
    def refusal(*args):
        done = directly(lab, "overnight", "--run", *args)
        assert (done.code, started(lab)) == (2, [])
        return done.err

    solo(lab, "a", step="deno --version")
    solo(lab, "b")
    lab.commit()
    require(lab.sh("command -v deno").code, "a machine without deno")
    assert "a.kdl:3: a needs `deno`" in refusal("--all")
    with mock.patch("shutil.disk_usage", return_value=mock.Mock(free=10**6)):
        assert "which has 1 MB free" in refusal("--cell", "b")
    lab.write("evidence/receipts", "a file")
    assert "evidence/receipts cannot be written to" in refusal("--cell", "b")


@pytest.mark.parametrize(
    "args",
    [
        ("--until", "25:00"),
        ("--until", "2001-01-01T07:00"),
        ("--max-plan-use", "0.8"),
        ("--min-pass-rate", "101"),
        ("--provider-jobs", "claude=2"),
        ("--provider-jobs", "openai=0"),
        ("--jobs", "0"),
    ],
)
def test_a_flag_with_a_senseless_value_is_refused_by_name(lab, args):
    done = directly(lab, "overnight", *args)
    assert (done.code, args[0] in done.err) == (2, True)


@pytest.mark.sweep
def test_the_recipe_for_github_actions_passes_actionlint_and_its_night_runs(lab):
    require(actionlint := shutil.which("actionlint"), "actionlint")
    page = (ROOT / "docs/how-to/run-in-ci.md").read_text()
    recipe = lab.write("../evals.yml", re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    linted = lab.run([actionlint, recipe])
    assert linted.code == 0, linted.out
    solo(lab, "a")
    lab.commit()
    lab.sh("git checkout -q --detach")
    steps = [
        it for job in yaml.safe_load(recipe.read_text())["jobs"].values() for it in job["steps"]
    ]
    scripts = [it["run"] for it in steps if it.get("run", "").startswith("cellrun")]
    summary = {"GITHUB_STEP_SUMMARY": str(lab.base / "summary"), "RUNNER_TEMP": str(lab.tmp)}
    for script in scripts:
        done = lab.sh(f'set -e; cellrun() {{ {shlex.join(CELLRUN)} "$@"; }}\n{script}', env=summary)
        assert done.code == 0, done.err
    assert (len(scripts), (lab.base / "summary").read_text()[:16]) == (2, "## Night: 3 PASS")
