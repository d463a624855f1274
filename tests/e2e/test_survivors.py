"""However a run ends, nothing that it started is left."""

import json
import random
import signal
import time

import pytest

from tests.support import CELLRUN, finish, team_kdl, wait_for

# A double fork in a session of its own with no environment, and a child deaf to polite signals.
ESCAPE = """
( env -i setsid sh -c 'sleep 6001 &' & )
( trap '' TERM HUP; exec sleep 6002 ) &
"""
WAITING_SEAT = f"""
{ESCAPE}
trap 'echo flushed > flushed; exit' TERM
touch ready
while :; do sleep 0.1; done
"""


def start_team(lab, *, prefix=(), timeout="120s", **options):
    judge = 'judge "ok" { exec "true"; timeout "1s"; }'
    kdl = team_kdl({"dev": "exec bash seat.sh"}, judge, timeout=timeout)
    lab.cell("wild", kdl, {"fixture/work/seat.sh": WAITING_SEAT})
    process = lab.popen([*prefix, *CELLRUN, "eval", "wild", "--json"], **options)
    wait_for(lambda: list(lab.tmp.glob("*/catalog/work/ready")), "the seat")
    wait_for(lambda: len(lab.named("sleep 6001", "sleep 6002")) == 2, "its escapees")
    return process


@pytest.mark.parametrize(
    ("number", "code", "reason"),
    [
        (signal.SIGINT, 130, "interrupted"),
        (signal.SIGTERM, 143, "terminated"),
        (signal.SIGHUP, 129, "hung-up"),
    ],
)
@pytest.mark.rest_in_sweep
def test_an_interrupted_run_tears_down_politely_and_writes_its_receipt(lab, number, code, reason):
    process = start_team(lab)
    process.send_signal(number)
    wait_for(lambda: lab.events("aborted"))
    process.send_signal(signal.SIGINT)
    done = finish(process)
    receipt = done.json
    assert (done.code, receipt["verdict"], receipt["reason"]) == (code, "INVALID", reason)
    assert (receipt["cleanup"], receipt["judges"][0]["state"]) == ("green", "not_run")
    assert (lab.run_folder(receipt) / "world/work/flushed").exists()
    assert not lab.processes()
    assert not list(lab.tmp.iterdir())


def test_under_nohup_a_hangup_is_ignored(lab):
    process = start_team(lab, prefix=["nohup"])
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    assert finish(process).json["reason"] == "terminated"


@pytest.mark.parametrize("without", ["", "bubblewrap"])
def test_kill_9_leaves_no_process_and_the_next_run_sweeps_the_catalog(lab, without):
    lab.write("cellrun.kdl", "no-isolation")
    process = start_team(lab, env={"CELLRUN_WITHOUT": without})
    process.kill()
    finish(process)
    wait_for(lambda: not lab.processes(), "the reaper to end everything")
    assert list(lab.tmp.iterdir())
    lab.cell("next", 'eval { run "a" { command "true"; }; max-timeout "60s"; }')
    assert lab.eval("next")["verdict"] == "PASS"
    assert not list(lab.tmp.iterdir())


def test_kill_9_at_random_moments_leaves_no_process(lab):
    lab.cell("wild", team_kdl({"dev": "exec bash seat.sh"}), {"fixture/work/seat.sh": WAITING_SEAT})
    moments = random.Random(7)
    for _ in range(4):
        process = lab.start("eval", "wild")
        time.sleep(moments.uniform(0.3, 1.5))
        process.kill()
        finish(process)
    wait_for(lambda: not lab.processes(), "the reapers to end everything")
    assert not list(lab.root.glob(".eval-runs/*/receipt.json"))


@pytest.mark.parametrize(("last", "verdict"), [("true", "PASS"), ("false", "FAIL")])
@pytest.mark.rest_in_sweep
def test_a_finished_run_leaves_nothing_of_its_steps_or_judges(lab, last, verdict):
    seen = "until [ $(ps -e -o args | grep -c '^sleep 600[12]$') -ge 4 ]; do sleep 0.05; done"
    files = {"fixture/escape.sh": ESCAPE, "judge.sh": f"{ESCAPE}\n{seen}\n{last}"}
    kdl = """eval { copy "./fixture"; run "s" { command "bash escape.sh"; }; max-timeout "60s"
      judges { judge "holds its output open" { exec "bash judge.sh"; } } }"""
    lab.cell("solo", kdl, files)
    receipt = lab.eval("solo")
    assert (receipt["verdict"], receipt["cleanup"], receipt["survivors"]) == (verdict, "green", [])
    assert receipt["judges"][1]["detail"] in ("exit 0", "exit 1")
    assert not lab.processes()


def test_without_linux_calls_a_team_still_runs_and_its_detached_children_are_ended(lab):
    lab.copy_cell("ghost-bug")
    script = lab.root / "cells/ghost-bug/rehearsal/gb.sup.sh"
    script.write_text(f"( setsid sleep 6003 & echo $! >> pids )\n{script.read_text()}")
    receipt = lab.rehearse("ghost-bug", env={"CELLRUN_PORTABLE": "1"})
    assert (receipt["verdict"], receipt["isolation"]) == ("PASS", "none")
    assert (lab.run_folder(receipt) / "world/sup/pids").read_text()
    assert not lab.processes()


def test_the_watchdog_ends_a_run_whose_supervisor_is_stuck(lab):
    process = start_team(lab, timeout="15s", env={"CELLRUN_WATCHDOG_GRACE": "1"})
    process.send_signal(signal.SIGSTOP)
    done = finish(process)
    assert (done.code, done.json["reason"]) == (3, "watchdog")
    assert json.loads((lab.run_folder(done.json) / "receipt.json").read_text()) == done.json
    assert not lab.processes()


def test_cleanup_is_not_called_green_when_the_reaper_did_not_live_to_measure_it(lab):
    process = start_team(lab)
    (reaper,) = [each for each in lab.processes() if each.ppid() == process.pid]
    reaper.kill()
    process.terminate()
    receipt = finish(process).json
    assert receipt["cleanup"] == "failed"
    assert receipt["survivors"] == ["unknown: the reaper did not report"]
    wait_for(lambda: not lab.processes(), "the job reapers to end their trees")
