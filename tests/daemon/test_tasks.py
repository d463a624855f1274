"""Launching and stopping tasks, one pass at a time."""

import json
import os

import psutil
import pytest

from runner.sandbox.processes import birth
from tests.support import wait_for

SLEEPER = 'exec "job" { command "exec sleep 600"; }'


def test_a_task_gets_its_folder_arguments_variables_and_tags(net):
    del net.env["PTY_ROOT"]
    (net.catalog / "catalog.kdl").write_text('catalog { pty-root "run/terminals"; }')
    (net.catalog / "wörk space").mkdir()
    net.declare(
        "dev",
        """
        workspace "$CATALOG/wörk space"
        supervisor "boss"
        pty "shell" {
          argv "sh" "-c" "echo \\"$$1\\" >argument; env >part; mv part env; cat" "sh" "$CATALOG; x"
          tags place="$CATALOG"
          env { INNER "task"; PTY_ROOT "/elsewhere"; }
        }
        env { INNER "agent"; OUTER "$HOME $UNSET"; }
        """,
    )
    assert net.st2("up", "--once", env={"INHERITED": "yes"}).code == 0
    saved = net.catalog / "wörk space/env"
    wait_for(saved.exists)
    env = dict(line.split("=", 1) for line in saved.read_text().splitlines())
    expected = {
        "INNER": "task",
        "OUTER": f"{net.home} $UNSET",
        "INHERITED": "yes",
        "ST_ROOT": str(net.catalog),
        "ST_SUPERVISOR": "boss",
        "PTY_ROOT": str(net.catalog / "run/terminals"),
        "TERM": "xterm-256color",
    }
    assert {name: env[name] for name in expected} == expected
    assert "ST_AGENT" not in env
    assert saved.with_name("argument").read_text() == f"{net.catalog}; x\n"
    [row] = net.run(["st2", "pty", "ls", "--json"]).json
    ours = {"agent.presentation.schema": "1", "agent.actor.path": "lab.dev"}
    assert (row["name"], row["tags"]) == ("lab.dev.shell", {"place": str(net.catalog), **ours})
    assert [each["identity"] for each in net.here("agents", "--json").json] == ["lab.dev"]

    (net.catalog / "catalog.kdl").write_text("catalog { pty-ro")
    done = net.here("up", "--once", "--host", "lab")
    assert (done.code, done.out) == (1, "reconcile pass on host 'lab':\n")
    assert "the pty root is unknown" in done.err


def test_a_reused_pid_is_not_adopted_or_signalled_and_a_bad_record_harms_no_other(net):
    stranger = net.popen(["sleep", "600"])
    net.record("any").parent.mkdir(parents=True)
    for name in ("reused", "older", "corrupt", "handmade"):
        net.declare(name, SLEEPER)
    handmade = net.popen(["sleep", "600"])
    net.record("lab.handmade.job").write_text(f"{handmade.pid}\n")
    net.record("lab.corrupt.job").write_text("-1")
    for name in ("reused", "older"):
        net.record(f"lab.{name}.job").write_text(str(stranger.pid))
    os.utime(net.record("lab.older.job"), (0, 0))
    owner = {"schema": 1, "catalog": str(net.catalog), "pid": stranger.pid, "birth": "another"}
    net.record("any").with_name(".lab.reused.job.owner").write_text(json.dumps(owner))

    out = net.st2("up", "--once").out
    assert "  launched (3): lab.corrupt.job, lab.older.job, lab.reused.job\n" in out
    assert "  adopted (1): handmade\n" in out
    assert "torn down (4)" in net.st2("down", net.catalog).out
    assert (handmade.poll(), stranger.poll()) == (-15, None)


def test_down_waits_and_kills_a_task_that_ignores_sigterm(net):
    folder = net.declare("dev", """exec "job" { command "trap '' TERM; touch on; sleep 600"; }""")
    net.st2("up", "--once")
    wait_for(folder.with_name("on").exists)
    refused = net.here("down", "--host", "lab")
    assert (refused.code, bool(net.processes())) == (1, True)
    assert "$CATALOG alone" in refused.err
    done = net.st2("down", "--catalog", net.catalog)
    assert done.out == "teardown on host 'lab':\n  torn down (1): lab.dev.job\n"
    assert not net.processes()


@pytest.mark.sweep
def test_a_command_that_outlives_its_killed_pty_host_is_not_duplicated(net):
    folder = net.declare("dev", """command "trap '' HUP; touch on; exec sleep 600\"""").parent
    net.st2("up", "--once")
    wait_for((folder / "on").exists)
    survivor = psutil.Process(int((net.catalog / "pty/lab.dev.pid").read_text()))
    (host := survivor.parent()).kill()
    wait_for(lambda: not birth(host.pid))
    assert birth(survivor.pid)
    assert "  launched (1): lab.dev\n" in net.st2("up", "--once").out
    assert not birth(survivor.pid)


def test_each_failure_is_reported_and_holds_back_only_its_own_agent(net):
    net.declare("fine", SLEEPER)
    net.declare("far", SLEEPER, host="elsewhere")
    net.declare("idle", "ding")
    net.declare("missing", 'exec "job" { argv "no-such-program"; }')
    net.declare("unhooked", 'command "exec env A=b codex --help"')
    net.declare("unrendered", f'{SLEEPER}; render {{ file "a" "b"; }}')
    done = net.st2("up", "--once")
    assert done.code == 1
    assert done.out.splitlines()[1:] == [
        "  launched (1): lab.fine.job",
        "  other-host (1): far",
        "  unrunnable (1): idle",
    ]
    assert "error: cannot launch lab.missing.job: command not found: no-such-program" in done.err
    assert "error: cannot render lab.unhooked: it needs a verified hook set" in done.err
    assert "error: cannot render lab.unrendered: `render` needs a `workspace`" in done.err

    # Neither a retired copy that sorts first nor a change of kind disturbs the live task.
    pid = int(net.record("lab.fine.job").read_text())
    copy = net.declare("fine", f"retired #true; {SLEEPER}", file="a-copy.kdl")
    copy.write_text(copy.read_text().replace("{", '{ host "lab";', 1))
    assert "duplicate bus id 'lab.fine'" in net.st2("up", "--once").err
    copy.unlink()
    net.declare("fine", 'pty "job" { command "cat"; }')
    assert "  adopted (1): fine\n" in net.st2("up", "--once").out
    assert birth(pid)


def test_a_task_is_put_in_a_scope_where_systemd_offers_one(net):
    fake = '#!/bin/sh\necho "$*" >>"$HOME/calls"\nwhile [ "$1" != -- ]; do shift; done; shift\n'
    folder = net.write("systemd/systemd-run", fake + 'exec "$@"\n').parent
    net.declare("dev", 'exec "job" { argv "sleep" "600"; }')
    env = {"XDG_RUNTIME_DIR": str(net.tmp), "PATH": f"{folder}:{net.env['PATH']}"}
    assert net.st2("up", "--once", env=env).code == 0
    task = psutil.Process(int(net.record("lab.dev.job").read_text()))
    wait_for(lambda: task.name() == "sleep")
    call = (net.home / "calls").read_text().splitlines()[-1]
    assert "--user --scope" in call
    assert "--unit=st2-lab.dev.job-" in call


def test_doctor_reports_files_presence_and_retirement(net):
    folder = net.declare("stale", SLEEPER).parent
    (folder / "status").write_text("busy\n")
    os.utime(folder / "status", (0, 0))
    net.declare("bare", SLEEPER)
    net.declare("broken", "{")
    for name in ("gone", "lingering"):
        net.declare(name, f"retired #true; {SLEEPER}")
    net.record("any").parent.mkdir(parents=True)
    net.record("lab.lingering.job").write_text("")
    done = net.here("doctor", "--host", "lab")
    complete = "retirement complete (all declared tasks absent)"
    assert (done.code, done.err) == (1, "Error: 6 problem(s) found\n")
    assert f"  ✗ catalog file {net.catalog}/agents/lab/broken/agent.kdl — line " in done.out
    assert "  ✗ lab.bare presence missing — " in done.out
    assert "  ✗ lab.stale presence fresh (is `unknown`) — " in done.out
    assert f"  ✓ lab.gone {complete}\n" in done.out
    assert f"  ✗ lab.lingering {complete} — still present: lab.lingering.job (dead)\n" in done.out
