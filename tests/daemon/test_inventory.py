"""`st2 tasks`, `st2 agents`, and what a pass does with desired states and labels."""

import json
import os
import re
import signal

import pytest

from runner.daemon import inventory
from tests.support import wait_for

SLEEPER = 'exec "job" { command "exec sleep 600"; }'


def tasks(net, *more):
    done = net.here("tasks", "--host", "lab", "--json", *more)
    assert (done.code, done.json["complete"]) in ((0, True), (1, False))
    return done.json, {row["runtimeId"]: row["runtime"] for row in done.json["tasks"]}


def states(net):
    return {name: runtime["state"] for name, runtime in tasks(net)[1].items()}


@pytest.fixture
def pty_on_path(net, monkeypatch):
    monkeypatch.setenv("PATH", net.env["PATH"])


def test_a_suspension_stops_then_collects_and_resuming_launches_anew(net, pty_on_path):
    net.declare("dev", 'command "cat"; exec "kept" { command "exec sleep 600"; keep; }; exec "no"')
    net.declare("far", SLEEPER, host="far")
    assert states(net) == {"lab.dev": "absent", "lab.dev.kept": "absent"}
    assert not (net.catalog / "pty").exists()
    net.st2("up", "--once")
    first = tasks(net)[1]
    assert first == tasks(net)[1]
    for runtime in first.values():
        assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", runtime["createdAt"])
        assert re.fullmatch("sha256:[0-9a-f]{64}", runtime["generationId"])

    net.here("agent", "desired-state", "dev", "suspended", "--reason", "later")
    check = "lab.dev suspension effective (no live tasks)"
    alive = "lab.dev (alive), lab.dev.kept (alive)"
    assert f"✗ {check} — still present: {alive}\n" in net.here("doctor", "--host", "lab").out
    assert "  torn down (2): lab.dev, lab.dev.kept\n" in net.st2("up", "--once").out
    assert not os.path.exists(f"/proc/{first['lab.dev']['pid']}")
    assert "present: lab.dev (dead non-keep)\n" in net.here("doctor", "--host", "lab").out
    assert net.st2("up", "--once").out.splitlines()[1:2] == ["  gc (1): lab.dev"]
    assert f"  ✓ {check}\n\n✓ all" in net.here("doctor", "--host", "lab").out
    assert states(net) == {"lab.dev": "absent", "lab.dev.kept": "exited", "lab.dev.no": "absent"}
    row = tasks(net)[0]["tasks"][0]
    said = [row[key] for key in ("desiredState", "agentDesiredState", "agentDesiredStateReason")]
    assert (said, row["retired"]) == (["absent", "suspended", "later"], False)

    net.here("agent", "desired-state", "dev", "running")
    assert "  launched (1): lab.dev\n" in net.st2("up", "--once").out
    second = tasks(net)[1]["lab.dev"]
    assert second["generationId"] != first["lab.dev"]["generationId"]
    os.kill(second["pid"], signal.SIGKILL)
    wait_for(lambda: states(net)["lab.dev"] == "vanished")


def test_a_record_that_cannot_be_trusted_is_indeterminate(net, pty_on_path):
    stranger = net.popen(["sleep", "600"])
    for name in ("corrupt", "reused", "newer", "unknown"):
        net.declare(name, SLEEPER)
    net.declare("shown", 'command "cat"')
    net.record("any").parent.mkdir(parents=True)
    net.record("lab.corrupt.job").write_text("x")
    net.record("lab.reused.job").write_text(str(stranger.pid))
    os.utime(net.record("lab.reused.job"), (0, 0))
    net.record("lab.newer.job").write_text(json.dumps({"schema": "any", "pid": stranger.pid}))
    net.write("../catalog/pty/lab.shown.json", "{")
    report, found = tasks(net)
    assert found.pop("lab.newer.job")["pid"] == stranger.pid
    assert {(it["state"], it["pid"], bool(it["error"])) for it in found.values()} == {
        ("indeterminate", None, True)
    }
    assert (len(found), len(report["errors"])) == (4, 3)


def test_an_inventory_that_may_lack_something_says_so(net, monkeypatch):
    assert net.here("tasks").code == 1
    report, _ = tasks(net, "--catalog", net.base / "nowhere")
    assert (report["complete"], report["tasks"]) == (False, [])
    for body, cause in {"{": "not valid KDL", 'exec "a" { id "lab.a.job"; }': "duplicate"}.items():
        net.declare("a", SLEEPER)
        net.declare("b", body)
        assert cause in tasks(net)[0]["errors"][0]
    net.declare("b", SLEEPER)
    monkeypatch.setattr(inventory.Execs, "observe", lambda *_: net.declare("c", "ding") and None)
    done = net.here("tasks", "--json", "--host", "lab")
    assert "changed" in done.json["errors"][0]
    assert done.err == "Error: task inventory incomplete\n"


def test_labels_follow_the_declaration_without_a_restart(net):
    def row():
        [found] = net.run(["pty", "list", "--json"]).json
        return found["pid"], found.get("displayName"), found["tags"].get(described)

    described = "agent.presentation.description"
    net.declare("dev", 'name "-Dév"; description "$HOME; a=b"; command "cat"')
    net.st2("up", "--once")
    pid = row()[0]
    assert row() == (pid, "-Dév", "$HOME; a=b")
    net.declare("dev", 'name "Other"; command "cat"')
    assert net.st2("up", "--once").out.splitlines()[1:] == ["  adopted (1): dev"]
    assert row() == (pid, "Other", None)
    net.here("rename", "dev", "lab.dev")
    net.st2("up", "--once")
    assert row() == (pid, None, None)


def test_only_the_agents_own_terminal_loses_no_color_even_after_a_restart(net):
    note = 'command "echo $CELLRUN_TASK=$NO_COLOR >>$CATALOG/seen; cat"'
    net.declare("a", f'{note}; pty "side" {{ {note}; }}')
    net.declare("b", f'{note}; env {{ NO_COLOR "own"; }}')
    net.env["NO_COLOR"] = "1"
    (seen := net.catalog / "seen").touch()
    net.st2("up", "--once")
    wait_for(lambda: len(seen.read_text().split()) == 3)
    assert net.run(["pty", "restart", "-y", "--force", "lab.a"]).code == 0
    wait_for(lambda: len(seen.read_text().split()) == 4)
    assert sorted(seen.read_text().split()) == ["lab.a.side=1", "lab.a=", "lab.a=", "lab.b=own"]


def test_agents_shows_labels_and_states_and_selects_exactly_one(net):
    body = 'name "Dev"; description "Parses"; desired-state "suspended" reason="later"'
    net.declare("dev", body).with_name("name").write_text("From the file")
    net.declare("other", SLEEPER)
    one = ("agents", "--identity", "lab.dev")
    assert net.here(*one).out == "lab.dev\toffline\tDev\tParses\t[suspended: later]\n"
    assert net.here("agents").out.endswith("later]\nlab.other\toffline\t\t\n")
    [row] = net.here(*one, "--json", "--enrich").json
    assert list(row.values()) == [
        *("lab.dev", "offline", "Dev", "Parses", False, [], None, 0, "suspended", "later")
    ]
    assert net.here(*one, "--status", "busy").code == 1
    assert "identity `dev`, found 0" in net.here("agents", "--identity", "dev").err
    net.declare("other", 'identity "dev"')
    assert "identity `lab.dev`, found 2" in net.here(*one).err
    net.declare("other", "{")
    assert "not valid KDL" in net.here(*one).err


def test_orphan_lists_the_mail_that_came_before_the_declaration(net):
    net.here("message", "send", "lab.dev", "--as", "boss", "-m", "early")
    net.declare("dev", SLEEPER)
    counts = [net.here("message", "ls", "lab.dev", "--count", *it).out for it in ([], ["--orphan"])]
    assert counts == ["0\n", "1\n"]


def test_a_patch_applies_whole_or_not_at_all_to_a_live_or_dead_terminal(net):
    def patch(text):
        return net.run(["pty", "metadata", "patch", "--id", "t"], input=text)

    net.run(["pty", "run", "-d", "--id", "t", "--name", "T", "--tag", "a=1", "--", "cat"])
    for bad in ("{", "[]", '{"cwd": "/"}', '{"displayName": "U", "tags": {"a": 1}}'):
        assert patch(bad).code == 1
    assert patch('{"tags": {"b": "2"}}').json["changed"]
    net.run(["pty", "kill", "t"])
    assert patch('{"tags": {"a": null}}').code == 0
    [row] = net.run(["pty", "list", "--json"]).json
    assert (row["displayName"], row["tags"], row["status"]) == ("T", {"b": "2"}, "exited")


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("st2 agent publish --spec a.kdl", "agent publish"),
        ("st2 --catalog . catalog apply", "catalog apply"),
        ("pty remote-serve", "remote-serve"),
        ("pty list --remote peer", "--remote"),
    ],
)
def test_what_only_the_original_tools_do_is_refused_by_name(net, call, named):
    done = net.run(call.split())
    assert (done.code, f"cellrun does not support `{named}`" in done.err) == (1, True)
