"""What `cellrun up CELL` supplies that a run would: the steps, and each CLI's private settings."""

import json
import shlex
import signal

import pytest

from runner.harness.table import HARNESSES
from tests.live import KEYS, script_provider, with_provider
from tests.support import ANSWER_ALL, CELLRUN, finish, wait_for

RECORDER = """
    #!/bin/sh
    { echo "$*"; env; } >"$CATALOG/draft.$$"
    mv "$CATALOG/draft.$$" "$CATALOG/launch.${AS:-seat}"
    [ -n "$AS" ] || { AS=nested "$CATALOG/.cellrun/bin/${0##*/}" -p hello; exec cat; }
    """


def cell(lab, seats, steps="", timeout="280s"):
    judges = 'judges { judge "ok" { exec "true"; } }'
    kdl = f'{seats}\neval {{\ncopy "./fixture"\n{steps}\nmax-timeout "{timeout}"\n{judges}\n}}'
    lab.cell("c", kdl, {"persona.md": "You are the dévelopeur."})


def world(lab):
    return next(lab.home.glob(".local/state/cellrun/teams/c-*"))


def with_recorder(lab, name):
    lab.env["PATH"] = f"{lab.write(f'clis/{name}', RECORDER).parent}:{lab.env['PATH']}"


def recorded(lab, kind):
    wait_for((file := world(lab) / f"launch.{kind}").exists, f"the {kind} launch")
    args, *lines = file.read_text().splitlines()
    return args, dict(line.partition("=")[::2] for line in lines)


def test_the_steps_run_once_and_after_a_failure_start_again_from_a_fresh_copy(lab):
    steps = f"""
        run "serve" {{ command "sleep 601 & git config --global user.name other; echo ran >>log" }}
        setup "deps" {{ command "echo installed >>log" }}
        run "soft" {{ command "exit 3"; allow-nonzero; }}
        run "flaky" {{
          command "echo $RUN_soft_EXIT $WORD >>../log; test -e again || ! touch again"
          workspace "./sub"; env {{ WORD "$CATALOG" }}; retry {{ interval "0s" }}
        }}
        run "gate" {{ command "echo no gate >&2; test -e '{lab.base}/gate'" }}
        """
    cell(lab, 'agent "dev" { command "cat"; }', steps)
    failed = lab.cellrun("up", "c", "--once")
    assert (failed.code, "launched" in failed.out) == (2, False)
    assert "the step `gate` exited 1, not 0, so no seat was started\n      | no gate" in failed.err
    assert not lab.processes()

    (lab.base / "gate").touch()
    assert "launched (1): dev" in lab.cellrun("up", "c", "--once").out
    wait_for(lambda: lab.named("sleep 601"))
    assert lab.cellrun("up", "c", "--once").code == 0
    assert (world(lab) / "log").read_text() == "installed\nran\n" + f"3 {world(lab)}\n" * 2
    assert "other" not in (lab.home / ".gitconfig").read_text()
    assert lab.cellrun("down", "c").code == 0
    wait_for(lambda: not lab.processes(), "the end of the seat and of the step's server")


@pytest.mark.sweep
def test_a_step_that_is_late_interrupted_or_orphaned_leaves_nothing_and_starts_no_seat(lab):
    seat, step = 'agent "dev" { command "cat"; }', 'run "slow" { command "exec sleep 602"; }'
    cell(lab, seat, step)
    for number in (signal.SIGINT, signal.SIGKILL):
        process = lab.start("up", "c")
        wait_for(lambda: lab.named("sleep 602"))
        process.send_signal(number)
        finish(process)
        assert bool(lab.processes()) == (number == signal.SIGKILL)
    cell(lab, seat, step, timeout="1s")
    assert "the step `slow` timed out after 1s" in lab.cellrun("up", "c").err
    assert not lab.processes()


def test_a_short_seat_gets_its_persona_trust_and_effort_and_the_users_files_stay(lab):
    with_recorder(lab, "gemini")
    short = 'gemini model="gemini-2.5-pro" effort="low"; persona "./persona.md"; ding #false'
    cell(lab, f'agent "dev" {{ workspace "./wörk space"; {short}; }}')
    refused = lab.cellrun("up", "c", "--once")
    assert (refused.code, "`dev`: Gemini CLI has no login" in refused.err) == (2, True)
    assert not (lab.home / ".local").exists()

    assert lab.cellrun("up", "c", "--once", env=KEYS).code == 0
    args, env = recorded(lab, "seat")
    config = world(lab) / ".cellrun/homes/dev/.gemini"
    assert ("--effort" in args, env["GEMINI_CLI_HOME"]) == (False, str(config.parent))
    assert env["GEMINI_CLI_TRUST_WORKSPACE"] == "true"
    assert '"thinkingBudget": 1024' in (config / "settings.json").read_text()
    nested = recorded(lab, "nested")[1]
    assert nested["GEMINI_CLI_HOME"] != env["GEMINI_CLI_HOME"]
    assert nested["GEMINI_API_KEY"] == KEYS["GEMINI_API_KEY"]
    assert (config / "GEMINI.md").read_text().startswith("You are the dévelopeur.\n\n## The bus")
    assert sorted(path.name for path in lab.home.iterdir()) == [".gitconfig", ".local"]


def test_a_written_out_seat_whose_login_cannot_be_passed_on_keeps_the_users_own_settings(lab):
    with_recorder(lab, "claude")
    lab.write(lab.home / ".claude/.credentials.json", "{}")
    cell(lab, 'agent "dev" { command "exec claude --model m"; }')
    done = lab.cellrun("up", "c", "--once")
    assert "warning: the workspace of dev is not pre-trusted" in done.err
    args, env = recorded(lab, "seat")
    assert (args, "CLAUDE_CONFIG_DIR" in env) == ("--model m", False)


def test_a_suspended_seat_is_refused_and_never_launched(lab):
    cell(lab, 'agent "dev" { command "cat"; desired-state "suspended" reason="later"; }')
    for command in ("up", "eval"):
        done = lab.cellrun(command, "c")
        assert (done.code, "desired-state" in done.err) == (2, True)


def test_a_seat_may_have_a_name_and_a_description(lab):
    cell(lab, 'agent "dev" { command "cat"; name "Dév"; description "Parses"; }')
    assert lab.cellrun("up", "c", "--once").code == 0
    [row] = lab.cellrun("pty", "list", "--json", "--root", world(lab) / "pty").json
    assert (row["displayName"], row["tags"]["agent.presentation.description"]) == ("Dév", "Parses")


@pytest.mark.sweep
def test_a_team_can_be_examined_and_is_stopped_by_the_command_that_up_prints(lab):
    cell(lab, 'agent "dev" { command "cat"; }')
    up = lab.cellrun("up", "c", "--once", "--host", "lab")
    assert "until `cellrun down c --host lab`" in up.err
    where = ("--catalog", world(lab), "--host", "lab")
    listed = lab.cellrun("st2", "tasks", "--json", *where).json
    [task] = listed["tasks"]
    assert listed["errors"] == []
    assert (task["runtimeId"], task["runtime"]["state"]) == ("dev", "running")
    assert lab.cellrun("st2", "doctor", *where).code == 0
    assert lab.cellrun("down", "c", "--host", "lab").code == 0
    assert "✗ dev task 'agent' alive" in lab.cellrun("st2", "doctor", *where).out

    assert "has changed" not in lab.cellrun("up", "c", "--once").err
    lab.write("cells/c/fixture/new", "")
    assert "the cell has changed since this copy" in lab.cellrun("up", "c", "--once").err


@pytest.mark.parametrize(
    ("edit", "down"),
    [
        (('"dev"', '"boss"'), "down c"),
        (("agent", "{"), "down c"),
        (("", ""), "down PATH"),
        (("", ""), "st2 down --catalog PATH"),
    ],
)
@pytest.mark.rest_in_sweep
def test_down_stops_the_whole_team_by_its_path_and_after_any_edit(lab, edit, down):
    cell(lab, 'agent "dev" { command "exec sleep 603"; ding; }')
    assert lab.cellrun("up", "c", "--once").code == 0
    wait_for(lambda: lab.named("sleep 603"))
    kdl = lab.root / "cells/c/c.kdl"
    kdl.write_text(kdl.read_text().replace(*edit))
    done = lab.cellrun(*(world(lab) if it == "PATH" else it for it in down.split()))
    assert (done.code, "torn down (2): dev, dev.ding\n" in done.out) == (0, True), done
    wait_for(lambda: not lab.processes(), "the end of the team")


def talk(lab, harness, script):
    """Bring the team up beside the scripted provider, and run a script that talks to it."""
    for name in HARNESSES:
        script_provider(lab, name, script=str(lab.write(f"../{name}.sh", ANSWER_ALL)))
    prelude = f"""
        set -eE; trap 'pty peek --plain dev; cat "$CATALOG"/logs/*' ERR
        cellrun() {{ {shlex.join(CELLRUN)} "$@"; }}
        await() {{ until "$@"; do ((SECONDS < 250)); sleep 0.2; done; }}
        has() {{ [ "$(st2 message ls me --count)" -ge "$1" ]; }}
        ask() {{ st2 message send dev --as me -m Hello; }}
        shows() {{ pty peek --wait "$1" -t 200 dev >/dev/null; }}
        cellrun up c --once
        state=~/.local/state/cellrun; export CATALOG=$(echo $state/teams/c-*)
        export PTY_ROOT=$CATALOG/pty PATH=$state/bin:$PATH
        """
    done = with_provider(lab, ["bash", "-c", f"{prelude}{script}\ncellrun down c"], KEYS)
    assert done.code == 0, f"{harness}\n{done.out}{done.err}"


@pytest.mark.sweep
@pytest.mark.parametrize("harness", HARNESSES)
def test_a_real_cli_can_be_talked_to_from_its_start_and_after_a_restart(lab, real_clis, harness):
    short = f'{harness} model="{HARNESSES[harness].usual_model}" effort="low"'
    cell(lab, f'agent "dev" {{ workspace "./work"; {short}; persona "./persona.md"; }}')
    script = """
        ask; await has 1; shows "Standing by."; ask; await has 2
        pty restart -y --force dev; shows "Standing by."; ask; await has 3
        """
    talk(lab, harness, script)
    assert not any((world(lab) / "work").iterdir())
    assert not [path for path in lab.home.iterdir() if path.name[1:].startswith(harness)]


STOCK = {
    "claude": ("--model claude-sonnet-5", "Trust this folder?"),
    "codex": ("--model gpt-5.6-sol", "Trust this folder?"),
    "gemini": ("--model gemini-2.5-pro", "Do you trust the files"),
    "opencode": ("--model openai/gpt-5.6-sol --prompt go", "Permission required"),
}
"""For each CLI, a launch and the dialog that it comes to."""


@pytest.mark.sweep
@pytest.mark.parametrize("harness", HARNESSES)
def test_mail_that_waits_from_the_start_never_answers_a_real_clis_dialog(lab, real_clis, harness):
    args, dialog = STOCK[harness]
    approved = {"approved": [KEYS["ANTHROPIC_API_KEY"][-20:]]}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": approved}
    lab.write(lab.home / ".claude.json", json.dumps(state))
    auth = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    lab.write(lab.home / ".gemini/settings.json", json.dumps(auth))
    server = 'model_providers.p={name="p",base_url="%s",env_key="OPENAI_API_KEY"}'
    stock = f"""
        #!/bin/sh
        git init -q; mkdir -p ~/.codex
        printf 'model_provider="p"\\n{server}' "$OPENAI_BASE_URL" >~/.codex/config.toml
        export PATH="${{PATH#*:}}" OPENCODE_PERMISSION='{{"bash":"ask"}}'
        export OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true
        st2 message send dev --as me -m Hello >/dev/null
        exec {harness} {args}
        """
    cell(
        lab, f'agent "dev" {{ workspace "./work"; command "exec {lab.write("cli", stock)}"; ding }}'
    )
    script = f"""
        shows "{dialog}"; ask; await test -e "$CATALOG/dev/.ding-held"
        pty peek --plain dev | grep "{dialog}"
        """
    talk(lab, harness, script)
    assert "a dialog is open" in (world(lab) / "logs/dev.ding.log").read_text()
