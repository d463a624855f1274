"""The `st2 up` loop, through real processes."""

import contextlib
import json
import os
import random
import signal
import subprocess
from collections import Counter

import psutil
import pytest

from runner.bus.directory import Directory
from tests.support import finish, wait_for

SLEEPER = 'exec "job" { command "exec sleep 600"; }'


def start(net, *more, **options):
    with (net.base / "daemon.log").open("a") as log:
        argv = ["st2", "up", "--host", "lab", "--interval", "600", *more]
        return net.popen(argv, stdout=log, stderr=subprocess.STDOUT, **options)


def logged(net, text):
    return (net.base / "daemon.log").read_text().count(text)


def running(net, program="sleep"):
    """Each task's id, with those of its live processes that run `program`."""
    found = []
    for process in net.processes():
        with contextlib.suppress(psutil.Error, KeyError):
            if process.name() == program:
                found.append((process.environ()["CELLRUN_TASK"], process))
    return found


def pids(net):
    return {task: process.pid for task, process in running(net)}


def settled_shell(net, task):
    """The shell of a task, once it has started its child."""
    for child in (process for name, process in running(net) if name == task):
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if os.getsid(child.pid) == child.ppid():
                return child.parent()
    return None


def test_of_two_daemons_started_together_one_stays(net):
    net.declare("dev", SLEEPER)
    daemons = [start(net) for _ in range(2)]
    wait_for(lambda: sum(each.poll() is not None for each in daemons) == 1 and pids(net))
    [survivor] = [each for each in daemons if each.poll() is None]
    assert [each.returncode for each in daemons if each is not survivor] == [1]
    assert (net.catalog / ".st2.lab.lock").read_text() == f"{survivor.pid}\n"
    assert len(running(net)) == 1

    survivor.send_signal(signal.SIGINT)
    assert survivor.wait(90) == 0
    assert not (net.catalog / ".st2.lab.lock").exists()
    assert len(running(net)) == 1


@pytest.mark.parametrize(
    "env", [{}, pytest.param({"CELLRUN_PORTABLE": "1"}, marks=pytest.mark.sweep)], ids=str
)
def test_edits_and_exits_bring_a_pass_and_a_broken_file_stops_nothing(net, env):
    declaration = net.declare("dev", SLEEPER)
    start(net, "--grace", "0", env=env)
    first = wait_for(lambda: pids(net))["lab.dev.job"]

    whole = declaration.read_text()
    for number, cut in enumerate((len(whole) // 2, 0)):
        declaration.write_text(whole[:cut])
        net.declare(f"new{number}", SLEEPER)
        wait_for(lambda task=f"lab.new{number}.job": task in pids(net))
        assert pids(net)["lab.dev.job"] == first
        assert Directory(str(net.catalog), "lab").box("dev").folder == str(declaration.parent)
    assert logged(net, "not valid KDL") == 1

    declaration.write_text(whole)
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: pids(net).get("lab.dev.job", first) != first, "the relaunch")
    wait_for(lambda: not psutil.pid_exists(first), "the daemon to reap its child")

    net.declare("dev", f"retired #true; {SLEEPER}")
    wait_for(lambda: not net.record("lab.dev.job").exists(), "the collection")
    assert sorted(pids(net)) == ["lab.new0.job", "lab.new1.job"]


def test_a_crash_loop_is_parked_and_reported_once_and_an_edit_ends_it(net):
    boss = net.declare("boss", 'retired #true; command "cat"')
    policy = 'supervisor "boss"; restart { attempts 2; interval "1h"; mode "fail"; }'
    dev = net.declare("dev", policy + '; exec "job" { command "echo life >>lives"; }')
    start(net, "--grace", "0")
    wait_for(lambda: logged(net, "flapping (1): lab.dev.job"))
    assert (dev.parent / "lives").read_text() == "life\n" * 2

    net.declare("other", SLEEPER)
    wait_for(lambda: pids(net))
    net.declare("dev", f"{policy}; {SLEEPER}")
    wait_for(lambda: "lab.dev.job" in pids(net))
    [message] = (boss.parent / "resources/inbox").iterdir()
    header = "---\nfrom: st2.lab\nsubject: crash-loop: lab.dev parked\ntags: crash-loop\n---\n"
    assert message.read_text().startswith(header)


@pytest.mark.parametrize(
    ("agents", "kills"), [(2, 4), pytest.param(25, 100, marks=pytest.mark.sweep)]
)
def test_random_kills_leave_no_duplicate_and_no_orphan_and_lose_no_message(net, agents, kills):
    """Half of the tasks have a terminal. Each is a shell with a child that ignores a hang-up."""
    command = "command \"trap '' HUP; sleep 600 & wait\""
    for number in range(agents):
        body = f'restart {{ attempts 1000; }}; {command}; exec "job" {{ {command}; }}'
        net.declare(f"a{number}", body)
    tasks = [f"lab.a{number}{task}" for number in range(agents) for task in ("", ".job")]
    chance, sent = random.Random(8), Counter()
    daemon = start(net, "--grace", "0")

    def whole():
        children = running(net)
        leaders = running(net, "sh")
        shells = {task: shell.pid for task, shell in leaders}
        with contextlib.suppress(psutil.Error):
            if len(leaders) == len(tasks) and all(c.ppid() == shells.get(t) for t, c in children):
                return sorted(task for task, _ in children) == sorted(tasks) and shells
        return None

    for turn in range(kills):
        task = chance.choice(tasks)
        wait_for(lambda task=task: settled_shell(net, task), task).kill()
        if turn % 4 == 1:
            daemon.kill()
            daemon.wait()
            daemon = start(net, "--grace", "0")
        to = f"a{chance.randrange(agents)}"
        assert net.st2("message", "send", to, "--as", "tester", "-m", str(turn)).code == 0
        sent[to] += 1

    shells = wait_for(whole, "one shell and one child for each task")
    daemon.terminate()
    finish(daemon)
    assert whole() == shells
    assert f"  adopted ({agents}):" in net.st2("up", "--once").out
    inboxes = net.catalog.glob("agents/lab/*/resources/inbox/*.md")
    assert Counter(path.parents[2].name for path in inboxes) == sent
    assert not logged(net, "Traceback")

    assert net.st2("down", net.catalog).code == 0
    wait_for(lambda: not net.processes(), "the end of every process")


def test_the_loop_logs_json_with_its_host_and_catalog_on_request(net):
    net.declare("a", SLEEPER)
    start(net, "--log-format", "json")
    wait_for(lambda: logged(net, "\n"), "the first pass")
    line = json.loads((net.base / "daemon.log").read_text().splitlines()[0])
    assert (line["host"], line["catalog"], line["level"]) == ("lab", str(net.catalog), "info")
    assert line["tasks"]["launched"] == ["lab.a.job"]
