"""Nights on a real Dask cluster, whose workers share no disk and no network with the night."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.cluster.machines import left_over, scripted_team
from tests.schedule.nights import ONE_SHOT, PRICE, assert_recorded_once, outcomes, solo, state
from tests.support import ROOT, finish, wait_for

sweep = pytest.mark.sweep


def where(lab):
    """By cell, the workers that ran it."""
    found = {}
    for event in lab.events("started"):
        found.setdefault(event["cell"], set()).add(event["worker"])
    return found


def test_a_night_is_shared_out_and_its_runs_come_home_like_any_other(lab, cluster):
    lab.write("cells/_shared/expected", "done\n")
    turn = "echo done > 'é result'; ln -s /nowhere link; chmod 764 'é result'"
    scripted_team(lab, "team", turn, "cmp $CATALOG/work/*result ../_shared/expected")
    solo(lab, "fails", judge="false")
    one, two = cluster.start(1, 1)
    assert not (one.disk / "corpus").exists()

    done = cluster.night("--rehearse", "--all", "--trials", "2", "--json")

    assert done.code == 1, done.err
    assert sorted(outcomes(done)) == [("fails", "FAIL")] * 2 + [("team", "PASS")] * 2
    assert set.union(*where(lab).values()) == {one.address, two.address}
    folder = state(lab) / "rehearsal"
    receipts = assert_recorded_once(folder / "runs", folder / "evidence")
    assert (one.runs(), two.runs(), len(one.claims() + two.claims())) == ([], [], 4)
    run_id = next(each["run_id"] for each in receipts if each["cell"] == "team")
    work = folder / "runs" / run_id / "world/work"
    assert (os.readlink(work / "link"), (work / "é result").stat().st_mode & 0o777) == (
        "/nowhere",
        0o764,
    )
    assert "lead" in Path(lab.cellrun("report", run_id).out.strip()).read_text()
    assert lab.cellrun("regrade", run_id, "--json").json["verdict"] == "PASS"
    lab.write("cells/_shared/expected", "other\n")
    assert lab.cellrun("regrade", run_id, "--json").json["verdict"] == "FAIL"
    assert f"run={run_id}" in one.log.read_text() + two.log.read_text()
    assert not [*(one.disk / "tmp").glob("cellrun-*"), *one.store.glob("parcels/*")]


@sweep
def test_a_cell_goes_only_to_a_worker_that_has_its_code_its_programs_and_its_values(lab, cluster):
    other = shutil.copytree(ROOT / "runner", lab.base.parent / f"{lab.base.name}-other/runner")
    (other / "util/text.py").write_text((other / "util/text.py").read_text() + "# Changed.\n")
    solo(lab, "plain")
    solo(lab, "level", step='test "$LEVEL" = high')
    lab.write("cellrun.kdl", 'pass-env "LEVEL"\n')
    cluster.start_scheduler()
    stale = cluster.add_machine().start(source=other.parent)
    bare = cluster.add_machine().start(source="/nowhere")
    low = cluster.add_machine().start(env={"LEVEL": "low"})
    for machine in cluster.machines:
        machine.wait_until_joined()

    refused = cluster.night("--rehearse", "--all", env={"LEVEL": "high"})

    assert refused.code == 2
    assert f"{stale.address}: it has cellrun " in refused.err
    assert f"{bare.address}: cellrun[cluster] does not work there" in refused.err
    assert f"{low.address}: $LEVEL is low there, and high on the night's machine" in refused.err
    assert not lab.events("started")

    high = cluster.add_machine().start(env={"LEVEL": "high"})
    high.wait_until_joined()
    assert cluster.night("--rehearse", "--all", env={"LEVEL": "high"}).code == 0
    assert where(lab) == {"plain": {high.address}, "level": {high.address}}
    again = cluster.night("--rehearse", "--all", "--json", env={"LEVEL": "high"})
    assert {run["state"] for run in again.json["runs"]} == {"skipped"}


@sweep
def test_a_worker_that_fails_the_doctor_gets_no_work(lab, cluster):
    solo(lab, "a")
    cluster.start_scheduler()
    machine = cluster.add_machine()
    (path := machine.disk / "path").mkdir()
    for program in ("bash", "sh", "nsenter"):
        (path / program).symlink_to(shutil.which(program))
    shutil.copytree(path, lab.base / "path", symlinks=True)
    machine.start(env={"PATH": str(lab.base / "path")}).wait_until_joined()
    done = cluster.night("--rehearse", "--all")
    assert done.code == 2
    assert "`cellrun doctor` finds a problem with git: not on PATH" in done.err


@sweep
def test_a_run_that_one_worker_refuses_goes_to_another(lab, cluster):
    solo(lab, "a")
    cluster.start_scheduler()
    full = cluster.add_machine().start()
    full.wait_until_joined()
    solo(lab, "first", step=f"rm -r {lab.home}/.local/state/cellrun/worker/parcels")
    night = cluster.begin("--rehearse", "--cell", "first", "--cell", "a", "--json")
    wait_for(lambda: lab.events("finished"))
    sound = cluster.add_machine().start()
    done = finish(night)
    assert outcomes(done) == [("first", "lost"), ("a", "PASS")], done.err
    assert where(lab)["a"] == {sound.address}


@sweep
def test_one_budget_holds_across_machines(lab, cluster):
    for name in "abc":
        spend = f"while {ONE_SHOT}; do sleep 1; done"
        solo(lab, name, step=spend, rehearsal="tokens input=100000 output=0")
    lab.write("cellrun.kdl", PRICE)
    cluster.start(1, 2)
    done = cluster.night("--rehearse", "--all", "--budget", "1", "--json")
    assert done.code == 75, done.err
    assert len(lab.events("started")) == 3
    assert 0.9 <= done.json["spent_usd"] <= 1 + 3 * 2 * 0.1


@sweep
def test_an_exclusive_cell_has_its_machine_to_itself_and_the_others_go_on(lab, cluster):
    mark = f"{lab.home}/running"
    beside = f"mkdir -p {mark}; touch {mark}/$$; sleep 1; rm {mark}/$$"
    for name in ("a", "b", "d", "e", "f"):
        solo(lab, name, step=beside)
    solo(lab, "c", step=f'for _ in 1 2 3 4; do [ -z "$(ls {mark})" ] || exit 1; sleep 0.5; done')
    lab.write("cellrun.kdl", 'exclusive "c"\n')
    cluster.start(3, 3)
    done = cluster.night("--rehearse", "--all", "--json")
    assert done.code == 0, done.err


@sweep
def test_a_detached_night_ends_its_teams_on_a_signal_and_a_preview_counts_threads(lab, cluster):
    solo(lab, "a", step="sleep 601")
    solo(lab, "b", step="sleep 601")
    cluster.start(2, 1)
    assert cluster.night("--all", "--json", run="--dry-run").json["jobs"] == 3

    pid = cluster.night("--rehearse", "--all", "--detach", "--json").json["pid"]
    wait_for(lambda: len(lab.named("sleep 601")) == 2)
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not left_over(lab), "the night and its runs to end")

    receipts = [
        json.loads(it.read_text()) for it in state(lab).glob("rehearsal/runs/*/receipt.json")
    ]
    assert [each["verdict"] for each in receipts] == ["INVALID"] * 2
    assert "stopped by SIGTERM" in (state(lab) / "summary.txt").read_text()


@sweep
def test_a_cluster_that_is_not_there_or_is_empty_refuses_the_night(lab, cluster):
    solo(lab, "a")
    quickly = {"CELLRUN_CLUSTER_PATIENCE": "2"}
    done = cluster.night("--rehearse", "--all", "--detach", env=quickly)
    assert (done.code, f"cannot connect to {cluster.address}" in done.err) == (2, True)
    cluster.start()
    wait_for(lambda: "Scheduler at" in (lab.base / "scheduler.log").read_text())
    done = cluster.night("--rehearse", "--all", env=quickly)
    assert (done.code, "the cluster has no worker" in done.err) == (2, True)
    assert "Traceback" not in done.err


@sweep
@pytest.mark.timeout(900)
def test_our_own_cells_pass_on_a_worker_that_has_none_of_them(lab, cluster):
    shutil.copytree(ROOT / "cells", lab.root / "cells", symlinks=True, dirs_exist_ok=True)
    shutil.copy(ROOT / "cellrun.kdl", lab.root)
    cluster.start(2)
    night = cluster.begin("--rehearse", "--all", "-q", "--json")
    out, err = night.communicate()
    assert night.returncode == 0, err.decode()
    assert {run["verdict"] for run in json.loads(out)["runs"]} == {"PASS"}


@sweep
@pytest.mark.parametrize("address", ["tls://10.77.0.1:8786", "http://10.77.0.1:1"])
def test_a_wrong_address_or_a_missing_key_is_one_plain_error(lab, cluster, address):
    solo(lab, "a")
    cluster.address = address
    settings = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": "/no/such/ca.pem"}
    for env in ({}, settings):
        done = cluster.night("--rehearse", "--all", env=env)
        assert (done.code, len(done.err.splitlines())) == (2, 2), done.err
    assert ("/no/such/ca.pem" in done.err) == address.startswith("tls")
