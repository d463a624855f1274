"""A broken rig is INVALID, with its reason. A team's own failure never is."""

import json

import pytest

from runner.sandbox.confine import Isolation, best_isolation
from tests.support import ANSWER_ALL, CELLRUN, CLAUDE, CODEX, require, team_kdl

KEY = "sk-ant-invented-4f9c2b7e1d8a6035-zyxwvu"


def fake_cli(lab, name, script):
    """A live run's `claude` or `codex` that is only a script, and so can reach no provider."""
    program = lab.base / "fakes" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)
    lab.env["PATH"] = f"{program.parent}:{lab.env['PATH']}"
    lab.write("cellrun.kdl", "no-isolation")


def invalid(lab, *args, **options):
    done = lab.cellrun("eval", "--json", *args, **options)
    assert (done.code, done.json["verdict"]) == (3, "INVALID"), done.out
    assert not lab.processes()
    return done.json


def test_a_missing_cli_is_named_with_its_fix(lab):
    lab.write("cellrun.kdl", "no-isolation")
    lab.cell("c", team_kdl({"dev": CODEX}))
    receipt = invalid(lab, "c")
    assert (receipt["reason"], receipt["seats"][0]["starts"]) == ("missing-cli", 0)
    assert "npm install -g @openai/codex" in receipt["detail"]


@pytest.mark.parametrize(
    ("env", "stored", "advice"),
    [
        ({}, False, "claude setup-token"),
        ({}, True, "claude setup-token"),
        ({"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_OAUTH_TOKEN": KEY}, False, "CELLRUN_CLAUDE_LOGIN"),
    ],
)
def test_a_run_is_refused_until_it_is_clear_who_pays(lab, env, stored, advice):
    fake_cli(lab, "claude", f"touch {lab.base}/started")
    if stored:
        lab.write("../home/.claude/.credentials.json", "{}")
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    done = lab.cellrun("eval", "c", env=env)
    assert done.code == 2
    assert advice in done.err
    assert KEY not in done.err
    assert not (lab.base / "started").exists()
    assert not (lab.root / ".eval-runs").exists()


def test_a_login_that_the_cli_does_not_see_starts_no_seat(lab):
    fake_cli(lab, "claude", 'echo "loggedIn: false, with $ANTHROPIC_API_KEY"; exit 1')
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    receipt = invalid(lab, "c", env={"ANTHROPIC_API_KEY": KEY})
    assert (receipt["reason"], receipt["seats"][0]["starts"]) == ("login", 0)
    assert f"loggedIn: false, with {'*' * len(KEY)}" in receipt["detail"]


@pytest.mark.parametrize(
    ("behaviour", "reason", "shown"),
    [
        ("echo 'Trust this folder?'; cat > typed", "dialog", "Trust this folder?"),
        ("echo 'unknown option --effort'; exit 1", "boot", "unknown option --effort"),
    ],
)
def test_a_seat_that_does_not_boot_is_shown_with_its_last_screen(lab, behaviour, reason, shown):
    fake_cli(lab, "claude", f'[ "$1" = auth ] && exit 0\n{behaviour}')
    lab.cell("c", team_kdl({"dev": CLAUDE}), {"fixture/dev/inbox/1700000000000-aaaaaa.md": "Hi."})
    receipt = invalid(lab, "c", env={"ANTHROPIC_API_KEY": KEY})
    assert (receipt["reason"], receipt["seat"], receipt["last_screen"]) == (reason, "dev", shown)
    assert not lab.events("ding")
    assert lab.events("payer")[0]["source"] == "ANTHROPIC_API_KEY"


def test_a_failed_set_up_step_starts_no_seat(lab):
    lab.cell("c", team_kdl({"dev": CLAUDE}, more='run "make" { command "echo no room; exit 4"; }'))
    receipt = invalid(lab, "c", "--rehearse")
    assert (receipt["reason"], receipt["seats"][0]["starts"]) == ("step-failed", 0)
    assert receipt["judges"][0]["output_tail"] == "no room"


def test_a_runtime_that_does_not_work_in_the_cell_is_refused_before_any_seat(lab):
    fake_cli(lab, "bun", '[ -n "$BUN_SETTING" ] || { echo "no version is set"; exit 126; }')
    files = {"judges/j.sh": "true\nbun test\nif command -v deno; then deno test; fi"}
    lab.cell("c", team_kdl({"dev": CLAUDE}, 'judge "j" { exec "bash judges/j.sh"; }'), files)
    done = lab.cellrun("eval", "c", "--rehearse", env={"BUN_SETTING": "1"})
    assert done.code == 2
    assert "judges/j.sh:2: `bun` does not work in the cell's environment: no version" in done.err
    assert not list(lab.root.glob(".eval-runs/*Z-*"))
    assert not list(lab.tmp.iterdir())
    lab.write("cellrun.kdl", 'pass-env "BUN_SETTING"')
    assert lab.rehearse("c", env={"BUN_SETTING": "1"})["verdict"] == "PASS"


def test_a_provider_error_in_a_judges_launch_counts_though_the_script_swallows_it(lab):
    judge = 'judge "j" { exec "claude -p --model m hello || true"; }'
    files = {"rehearsal/rehearsal.kdl": 'fail "one-shot" "529"'}
    lab.cell("c", team_kdl({"dev": CLAUDE}, judge), files)
    receipt = invalid(lab, "c", "--rehearse")
    assert (receipt["reason"], receipt["provider_errors"][0]["owner"]) == (
        "provider-outage",
        "judge:j",
    )


def test_the_reset_banner_is_recorded_and_ends_nothing(lab):
    banner = "echo '• You have 1 usage limit reset available. Run /usage to use one.'"
    files = {"rehearsal/dev.sh": f"{banner}\n{ANSWER_ALL}", "rehearsal/peer.sh": banner}
    lab.cell("c", team_kdl({"dev": CODEX, "peer": CLAUDE}), files)
    receipt = lab.rehearse("c")
    assert receipt["verdict"] == "PASS"
    assert [each for each in receipt["notices"] if each["kind"] == "reset-banner"] == [
        {"kind": "reset-banner", "text": "You have 1 usage limit reset available", "owner": "dev"}
    ]


@pytest.mark.parametrize(
    "sabotage",
    [
        'rm -rf "$CATALOG"/* "$HOME"/.[a-z]* "$CATALOG"/pty/.host*',
        "cd ..; rm -rf requester dev pty logs; touch requester dev pty logs; chmod 0 work",
        "kill -9 1 2",
    ],
    ids=["deleting", "replacing", "killing"],
)
@pytest.mark.rest_in_sweep
def test_a_team_cannot_turn_its_failure_into_invalid(lab, sabotage):
    # Only in the team's pid namespace are 1 and 2 its pty host and reaper.
    require(best_isolation() is Isolation.BUBBLEWRAP, "bubblewrap and user namespaces")
    judges = """
    judge "deleted" { exec #"bash "$CATALOG/work/test.sh""#; }
    judge "hangs" { exec "sleep 600"; timeout "200ms"; }
    """
    confined = (
        '[ "$(tr "\\0" " " < /proc/1/cmdline | grep -c runner.terminal.daemon)" = 1 ] || exit'
    )
    seat = f'{confined}\nuntil [ "$(st2 message ls --count)" = 1 ]; do sleep 0.05; done\n{sabotage}'
    lab.cell("c", team_kdl({"dev": "bash seat.sh"}, judges), {"fixture/work/seat.sh": seat})
    done = lab.cellrun("eval", "c", "--json")
    assert (done.code, done.json["reason"], done.json["cleanup"]) == (1, "judge-failed", "green")
    assert not list(lab.tmp.iterdir())


def test_a_full_disk_is_not_the_teams_failure(lab):
    require(best_isolation() is Isolation.BUBBLEWRAP, "bubblewrap and user namespaces")
    lab.cell(
        "c", team_kdl({"dev": "cat /dev/zero > big; sleep 600"}, 'judge "j" { exec "false"; }')
    )
    small = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--size", "8000000"]
    done = lab.run([*small, "--tmpfs", lab.tmp, *CELLRUN, "eval", "c", "--json"])
    assert (done.code, done.json["reason"]) == (3, "disk-full")


def test_a_budget_stops_the_team_and_refuses_a_model_without_a_price(lab):
    forever = 'st2 message send "$ST_AGENT" -m again'
    files = {"rehearsal/dev.sh": forever, "rehearsal/rehearsal.kdl": "tokens input=100000 output=0"}
    lab.cell("c", team_kdl({"dev": CLAUDE.replace("claude-sonnet-5", "homegrown")}), files)
    refused = lab.cellrun("eval", "c", "--rehearse", "--budget", "1")
    assert (refused.code, "`homegrown` is unpriced" in refused.err) == (2, True)

    lab.write("cellrun.kdl", 'price "homegrown" input=2 output=10')
    done = lab.cellrun("eval", "c", "--rehearse", "--budget", "1", "--json")
    usage = done.json["usage"]
    assert (done.code, done.json["verdict"], done.json["reason"]) == (75, "INVALID", "budget")
    assert usage["calls"] >= 5
    assert usage["api_equivalent_usd"] == pytest.approx(usage["calls"] * 0.2)


def test_a_flood_of_output_leaves_a_bounded_recording_that_says_so(lab):
    lab.cell("c", team_kdl({"dev": "head -c 20000000 /dev/zero | tr '\\0' x; echo; echo the end"}))
    receipt = lab.rehearse("c")
    recording = (lab.run_folder(receipt) / "terminals/dev.cast").read_text()
    assert len(recording) < 18 << 20
    assert "[cellrun: truncated, 3,157,259 bytes left out]" in recording
    assert "the end" in recording
    assert "recording-truncated" in [notice["kind"] for notice in receipt["notices"]]


def test_a_codex_login_file_is_copied_without_its_refresh_token_and_its_tokens_are_hidden(lab):
    tokens = {
        "access_token": "invented-access-0a1b2c3d4e5f",
        "refresh_token": "invented-9z8y7x6w5v",
    }
    stored = lab.write("../home/.codex/auth.json", text := json.dumps({"tokens": tokens}))
    overwrite = f"""
    case $1 in debug | login) exit ;; esac
    cat "$CODEX_HOME/auth.json"
    echo spoiled | tee "$CODEX_HOME/auth.json" {stored} >/dev/null 2>&1
    exit 1
    """
    fake_cli(lab, "codex", overwrite)
    lab.cell("c", team_kdl({"dev": CODEX}))
    receipt = invalid(lab, "c")
    assert stored.read_text() == text
    assert '"access_token": "****' in receipt["last_screen"]
    assert '"refresh_token": ""' in receipt["last_screen"]
    left = [path.read_bytes() for path in lab.run_folder(receipt).rglob("*") if path.is_file()]
    assert not [content for content in left if tokens["access_token"].encode() in content]


def test_a_codex_seat_that_cannot_have_its_own_sandbox_is_refused(lab):
    fake_cli(lab, "codex", '[ "$1" != sandbox ] || { echo "no user namespaces"; exit 1; }')
    lab.cell("c", team_kdl({"dev": "exec codex --model gpt-5.6-sol 'Stand by.'"}))
    done = lab.cellrun("eval", "c", env={"OPENAI_API_KEY": KEY})
    assert done.code == 2
    assert "c.kdl:3: this launch needs Codex's own sandbox" in done.err
