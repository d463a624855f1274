"""A worker, Dask's scheduler or the night is lost."""

import random
import signal

import pytest

from tests.cluster.machines import left_over
from tests.schedule.nights import (
    ONE_SHOT,
    PRICE,
    assert_recorded_once,
    outcomes,
    solo,
    started,
    state,
)
from tests.support import finish, wait_for

sweep = pytest.mark.sweep

SIX = {"a": "true", "b": "true", "c": "false", "d": "true", "e": "true", "f": "true"}
IMPATIENT = {"CELLRUN_CLUSTER_PATIENCE": "8"}
VICTIMS = ("worker", "night", "scheduler")


@pytest.mark.parametrize("seed", [0, *(pytest.param(it, marks=sweep) for it in range(1, 10))])
def test_a_night_with_a_seeded_death_ends_with_one_row_for_each_finished_run(lab, cluster, seed):
    for name, judge in SIX.items():
        solo(lab, name, step=f"echo {name} >> {lab.home}/begun; sleep 0.5", judge=judge)
    lab.commit()
    chance, runs, victim = random.Random(seed), lab.root / ".eval-runs", VICTIMS[seed % 3]
    machines = cluster.start(2, 1)

    def progress():
        events = sum(it.read_text().count("\n") for it in runs.glob("*/events.jsonl"))
        return events + len([*runs.glob("overnight/live/attempts/*")])

    goal, night = chance.randint(1, 30), cluster.begin("--all", "-q", env=IMPATIENT)
    wait_for(lambda: progress() >= goal or night.poll() is not None)
    {"worker": chance.choice(machines), "night": night, "scheduler": cluster.scheduler}[
        victim
    ].kill()
    assert finish(night).code in (-signal.SIGKILL, 1, 3, 75)
    if victim == "scheduler":
        for machine in machines:
            machine.worker.wait()
        cluster.start_scheduler()
    for machine in (it for it in machines if it.worker.poll() is not None):
        machine.start()

    resumed = cluster.night("--all", "-q")

    assert resumed.code == 1, resumed.err
    receipts = assert_recorded_once(runs, lab.root / "evidence")
    assert sorted((it["cell"], it["verdict"]) for it in receipts if it["verdict"] != "INVALID") == [
        (name, "PASS" if judge == "true" else "FAIL") for name, judge in SIX.items()
    ]
    assert [machine.runs() for machine in machines] == [[], []]
    begun = [
        name
        for it in machines
        for log in it.disk.glob("home/begun")
        for name in log.read_text().split()
    ]
    assert len(begun) <= len([*runs.glob("overnight/live/attempts/*")]) <= len(SIX) + 3
    wait_for(lambda: not left_over(lab), "the runs' processes to go")


@sweep
def test_a_lost_worker_costs_only_its_runs_and_dask_does_not_make_them_again(lab, cluster):
    """Its nanny brings it back at the same address, which is when Dask would run the task again."""
    for name in "ab":
        solo(lab, name, step=f"{ONE_SHOT}; sleep 601", rehearsal="tokens input=1000000 output=0")
    solo(lab, "c")
    lab.write("cellrun.kdl", PRICE)
    cluster.start_scheduler()
    machine = cluster.add_machine().start(2, nanny=True)
    night = cluster.begin("--rehearse", "--all", "--json")
    wait_for(lambda: len(lab.events("spend")) == len(machine.named("sleep 601")) == 2)

    family = machine.named("sleep 601")[0].parents()
    next(it for it in family if it.ppid() == machine.worker.pid).kill()
    done = finish(night)

    assert outcomes(done) == [("a", "lost"), ("b", "lost"), ("c", "PASS")], done.err
    assert (done.code, done.json["spent_usd"]) == (3, 2.0)
    assert [run["api_equivalent_usd"] for run in done.json["runs"]] == [1.0, 1.0, 0]
    assert (sorted(started(lab)), len(machine.claims())) == (["a", "b", "c"], 3)
    assert not lab.named("sleep 601")
    for command in (["report", "a"], ["ps"], ["status"], ["clean", "--dry-run"]):
        assert "Traceback" not in lab.cellrun(*command).err


@sweep
def test_a_worker_that_is_cut_off_stops_its_team_and_the_next_start_counts_its_run(lab, cluster):
    wait = f"[ -e {lab.home}/again ] || {{ {ONE_SHOT}; sleep 601; }}"
    solo(lab, "a", step=wait, rehearsal="tokens input=1000000 output=0")
    lab.write("cellrun.kdl", PRICE)
    (machine,) = cluster.start(1)
    night = cluster.begin("--rehearse", "--all", "--json", env=IMPATIENT)
    wait_for(lambda: lab.events("spend") and machine.named("sleep 601"))

    machine.unplug()
    wait_for(lambda: not machine.named("sleep 601"), "the team to be stopped")
    assert outcomes(finish(night)) == [("a", "lost")]
    machine.plug_in()
    (machine.disk / "home/again").touch()
    resumed = cluster.night("--rehearse", "--all", "--json")

    assert (outcomes(resumed), resumed.json["spent_usd"]) == ([("a", "PASS")], 1.0)
    folder = state(lab) / "rehearsal"
    receipts = assert_recorded_once(folder / "runs", folder / "evidence")
    assert sorted(each["verdict"] for each in receipts) == ["INVALID", "PASS"]


@sweep
def test_a_result_that_the_night_did_not_live_to_see_is_collected_and_not_paid_again(lab, cluster):
    solo(lab, "a", step=f"until [ -e {lab.home}/go ]; do sleep 0.05; done")
    (machine,) = cluster.start(1)
    night = cluster.begin("--rehearse", "--all")
    wait_for(lambda: lab.events("started"))
    night.kill()
    (machine.disk / "home/go").touch()
    wait_for(lambda: [*machine.store.glob(".eval-runs/*/receipt.json")])
    machine.kill()
    machine.start()

    resumed = cluster.night("--rehearse", "--all", "--json")

    assert [(it["state"], it["verdict"]) for it in resumed.json["runs"]] == [("skipped", "PASS")]
    assert "recovered the result of" in resumed.err
    assert (len(machine.claims()), machine.runs()) == (1, [])


@sweep
def test_a_night_that_resumes_without_its_cluster_says_what_it_leaves_there(lab, cluster):
    solo(lab, "a", step=f"[ -e {lab.root} ] || sleep 601")
    (machine,) = cluster.start(1)
    night = cluster.begin("--rehearse", "--all", env=IMPATIENT)
    wait_for(lambda: machine.named("sleep 601"))
    night.kill()
    here, said = ("overnight", "--rehearse", "--all"), f"{machine.address} may hold the result"
    night.wait()
    assert said in lab.cellrun(*here, "--json").json["warnings"][0]
    refused = lab.cellrun(*here, "--run")
    assert (refused.code, said in refused.err) == (2, True)
    assert lab.cellrun(*here, "--run", "--without-cluster").code == 0
    wait_for(lambda: not machine.named("sleep 601"), "the worker to miss its night")


@sweep
def test_a_result_is_still_fetched_after_its_night_was_archived(lab, cluster):
    solo(lab, "a", step=f"[ -e {lab.root} ] || until [ -e {lab.home}/go ]; do sleep 0.05; done")
    lab.commit()
    (machine,) = cluster.start(1)
    night = cluster.begin("--all")
    wait_for(lambda: lab.events("started"))
    night.kill()
    (machine.disk / "home/go").touch()
    wait_for(lambda: [*machine.store.glob(".eval-runs/*/receipt.json")])
    assert lab.cellrun("overnight", "--run", "--all", "--fresh").code == 0

    assert "recovered the result of" in cluster.night("--all").err

    assert len(assert_recorded_once(lab.root / ".eval-runs", lab.root / "evidence")) == 2
    assert (machine.runs(), [*state(lab).glob("strays/live/*")]) == ([], [])


@sweep
def test_a_run_shows_in_ps_and_stops_itself_if_its_worker_is_frozen(lab, cluster):
    solo(lab, "a", step="sleep 601")
    (machine,) = cluster.start(1)
    night = cluster.begin("--all", "--rehearse", env=IMPATIENT)
    wait_for(lambda: lab.events("started") and machine.named("sleep 601"))
    assert [it["worker"] for it in lab.cellrun("ps", "--json").json["runs"]] == [machine.address]
    assert "only on their worker" in lab.cellrun("peek", "dev").err

    machine.worker.send_signal(signal.SIGSTOP)

    wait_for(lambda: not lab.named("sleep 601"), "the run to miss its worker")
    assert finish(night).code == 3
    assert "has not come home" in lab.cellrun("regrade", "a").err
