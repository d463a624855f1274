"""A night is killed outright, and resumed."""

import contextlib
import itertools
import json
import random
import shutil
import signal
import subprocess
import time

import pytest

from tests.schedule.nights import (
    ONE_SHOT,
    PRICE,
    assert_recorded_once,
    dying_at_a_workers_sync,
    dying_at_sync,
    night,
    provide_claude,
    rehearsed,
    rows,
    solo,
    started,
    state,
    with_workers,
)
from tests.support import finish, wait_for

FIVE = {"a": "true", "b": "true", "c": "false", "d": "true", "e": "true"}
REHEARSAL = ("overnight", "--run", "--rehearse", "--all", "-q")


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(50))
def test_a_night_killed_at_random_moments_ends_with_one_row_and_receipt_for_each_run(lab, seed):
    gate = lab.base / "gate"
    for name, judge in FIVE.items():
        waiting = f"until [ -e {gate} ]; do sleep 0.05; done"
        solo(lab, name, step=waiting if name == "e" else "true", judge=judge)
    chance, folder = random.Random(seed), state(lab) / "rehearsal"

    def when_begun(process, count):
        def reached():
            return len(list(folder.glob("attempts/*.json"))) >= count or process.poll() is not None

        wait_for(reached)
        return time.monotonic()

    def kill_within(process, seconds):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(chance.uniform(0, seconds))
        process.kill()
        return finish(process).code

    # Measuring one run spreads the kills over every part of a run, however slow the machine is.
    first = lab.start(*REHEARSAL)
    began = when_begun(first, 1)
    one_run = when_begun(first, 2) - began
    assert kill_within(first, 1.5 * one_run) == -signal.SIGKILL
    gate.touch()
    so_far, second = len(list(folder.glob("attempts/*.json"))), lab.start(*REHEARSAL)
    if chance.random() < 0.8:
        when_begun(second, so_far + 1)
    assert kill_within(second, 3 * one_run) in (-signal.SIGKILL, 1)

    assert lab.cellrun(*REHEARSAL).code == 1
    receipts = assert_recorded_once(folder / "runs", folder / "evidence")
    assert sorted((each["cell"], each["verdict"]) for each in receipts) == [
        (name, "PASS" if judge == "true" else "FAIL") for name, judge in FIVE.items()
    ]
    wait_for(lambda: not lab.processes(), "the killed runs' processes to go")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, 50))]
)
def test_a_parallel_night_killed_at_seeded_moments_ends_with_one_row_for_each_run(lab, seed):
    """It is killed twice, each time when a seeded number of its files and events are written."""
    for name, judge in FIVE.items():
        solo(lab, name, judge=judge)
    lab.commit()
    chance, runs = random.Random(seed), lab.root / ".eval-runs"
    command = ("overnight", "--run", "--all", "-q", "--jobs", chance.choice([2, 3, 5]))

    def progress():
        written = [*runs.glob("overnight/live/attempts/*"), *lab.root.glob("evidence/receipts/*")]
        return len(written) + sum(it.read_text().count("\n") for it in runs.glob("*/events.jsonl"))

    for most in (25, 15):
        goal, process = progress() + chance.randint(1, most), lab.start(*command)
        wait_for(lambda: progress() >= goal or process.poll() is not None)  # noqa: B023
        process.kill()
        assert finish(process).code in (-signal.SIGKILL, 1)

    assert lab.cellrun(*command).code == 1
    receipts = assert_recorded_once(runs, lab.root / "evidence")
    assert sorted((each["cell"], each["verdict"]) for each in receipts) == [
        (name, "PASS" if judge == "true" else "FAIL") for name, judge in FIVE.items()
    ]
    wait_for(lambda: not lab.processes(), "the killed runs' processes to go")


def die_and_resume(lab, number, dying=dying_at_sync):
    """Returns false if the night has fewer durable writes than that."""
    for leftover in (".eval-runs", "evidence"):
        shutil.rmtree(lab.root / leftover, ignore_errors=True)
    died = lab.run([*dying(number), "overnight", "--run", "--all"])
    resumed = night(lab, "--all", "--json")
    assert resumed.code == 0, resumed.err
    receipts = assert_recorded_once(lab.root / ".eval-runs", lab.root / "evidence")
    assert [each["verdict"] for each in receipts] == ["PASS"]
    assert receipts[0]["run_id"] in (lab.root / "CATALOG.md").read_text()
    return died.code == -signal.SIGKILL


@pytest.mark.sweep
def test_a_live_result_is_neither_lost_nor_repeated_if_the_night_dies_while_recording_it(lab):
    solo(lab, "a")
    lab.commit()
    assert die_and_resume(lab, 5)
    assert started(lab) == ["a"]


@pytest.mark.sweep
def test_a_live_night_may_die_at_each_of_its_durable_writes(lab):
    solo(lab, "a")
    lab.commit()
    deaths = [
        next(number for number in itertools.count() if not die_and_resume(lab, number + 1, dying))
        for dying in (dying_at_sync, dying_at_a_workers_sync)
    ]
    assert all(deaths)
    assert sum(deaths) >= 10


@pytest.mark.sweep
def test_what_a_killed_run_spent_counts_against_the_budget(lab):
    solo(lab, "a", step=f"{ONE_SHOT}; sleep 600", rehearsal="tokens input=1000000 output=0")
    lab.write("cellrun.kdl", PRICE)
    process = lab.start(*REHEARSAL)
    wait_for(lambda: lab.events("spend"))
    process.kill()
    finish(process)

    resumed = rehearsed(lab, "--all", "--budget", "1.01", "--json")
    assert (resumed.code, resumed.json["spent_usd"]) == (75, 1.0)
    assert started(lab) == ["a"]


@pytest.mark.sweep
def test_a_limit_that_a_killed_night_had_no_time_to_write_down_still_stops_the_next(lab):
    solo(lab, "a", step=ONE_SHOT, rehearsal='fail "one-shot" "plan-limit"')
    before_the_receipt = with_workers(
        "import os, signal\n"
        "night = os.getppid()\n"
        "os.fsync = lambda _: (os.kill(night, signal.SIGKILL), signal.pause())"
    )
    assert lab.run([*before_the_receipt, *REHEARSAL]).code == -signal.SIGKILL
    assert not list(lab.root.rglob("receipt.json"))
    assert not (state(lab) / "STOPPED").exists()

    assert (rehearsed(lab, "--all").code, started(lab)) == (75, ["a"])
    assert json.loads((state(lab) / "STOPPED").read_text())["provider"] == "anthropic"


@pytest.mark.sweep
def test_a_paid_eval_that_dies_before_its_evidence_is_recorded_by_the_next(lab):
    solo(lab, "a", step=ONE_SHOT)
    provide_claude(lab)
    lab.commit()
    # The journal and the receipt take two each.
    assert lab.run([*dying_at_sync(5), "eval", "a"]).code == -signal.SIGKILL
    assert not (lab.root / "evidence/run-history.tsv").exists()

    assert lab.cellrun("eval", "a").code == 0
    assert len(rows(lab.root / "evidence")) == 2


def test_the_journal_of_a_paid_eval_goes_once_its_run_is_recorded(lab):
    solo(lab, "a", step=ONE_SHOT)
    provide_claude(lab)
    lab.commit()
    assert lab.cellrun("eval", "a", "--trials", "2").code == 0
    assert len(rows(lab.root / "evidence")) == 2
    assert [path.name for path in (lab.root / ".eval-runs/pending").iterdir()] == [".gitignore"]
