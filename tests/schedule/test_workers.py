"""Requests as plain data, and the processes that run them."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from runner.cell.corpus import Corpus
from runner.cell.load import load_cell
from runner.evidence.events import RunStarted
from runner.evidence.verdict import Mode
from runner.run.request import Order, ProbeVariation, Regrade, RunRequest, SeatChange, Workplace
from runner.schedule.executor import Workers
from runner.util import codec
from runner.util.errors import UserError
from runner.world.snapshot import take_snapshot
from tests.schedule.nights import ONE_SHOT, PRICE, outcomes, provide_claude, rehearsed, solo
from tests.support import finish, wait_for


@pytest.fixture
def workers(lab):
    with mock.patch.dict(os.environ, lab.env, clear=True), Workers() as workers:
        yield workers


def run_from_json(lab, workers, name, observer=lambda _: None, **asked):
    corpus = Corpus(lab.root)
    with take_snapshot(load_cell(corpus.cell_file(name)), corpus) as snapshot:
        order = Order(RunRequest(cell=name, **asked), snapshot, Workplace(lab.root, corpus.runs))
        text = codec.to_json(order)
        return text, workers.run(codec.decode(Order, json.loads(text)), observer)


@pytest.mark.sweep
def test_a_request_goes_through_json_to_a_worker_that_a_thread_starts(lab, workers):
    lab.copy_cell("ghost-bug")
    events = []
    with ThreadPoolExecutor() as threads:
        job = threads.submit(
            run_from_json, lab, workers, "ghost-bug", events.append, mode=Mode.STAND_IN
        )
    _, receipt = job.result()
    assert (receipt.verdict, len(receipt.seats)) == ("PASS", 2)
    assert isinstance(events[0], RunStarted)
    assert events[0].pid != os.getpid()
    assert [event.kind for event in events] == [
        json.loads(line)["event"]
        for line in (lab.root / ".eval-runs" / receipt.run_id / "events.jsonl").open()
    ]


def test_two_cells_run_at_once(lab, workers):
    """Neither step can end until the other has begun."""
    for name, other in ("ab", "ba"):
        meet = f"touch {lab.base}/{name}; until [ -e {lab.base}/{other} ]; do sleep 0.02; done"
        solo(lab, name, step=meet, judge=f"[ {name} = a ]")
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda name: run_from_json(lab, workers, name), "ab"))
    assert [(each.cell, each.verdict) for _, each in results] == [("a", "PASS"), ("b", "FAIL")]


def test_a_login_is_found_by_the_worker_and_is_in_no_request(lab, workers):
    solo(lab, "a", step=ONE_SHOT)
    provide_claude(lab)
    os.environ["PATH"] = lab.env["PATH"]
    with pytest.raises(UserError, match="no login"):
        run_from_json(lab, workers, "a")
    with mock.patch.dict(os.environ, lab.env), Workers() as logged_in:
        text, receipt = run_from_json(lab, logged_in, "a")
    assert receipt.usage.calls == 1
    assert lab.env["ANTHROPIC_API_KEY"] not in text
    assert "/" not in json.dumps(json.loads(text)["request"])


def test_every_field_of_a_request_survives_json():
    seats = {"dev": SeatChange("true", {"A": "é"}, alone=True)}
    request = RunRequest(
        cell="c",
        mode=Mode.REAL_CLI,
        budget=1.5,
        task=Path("task.md"),
        variation=ProbeVariation({"dev.sh": Path("a b.sh")}, Path("before.sh"), None, seats, ()),
        regrade=Regrade(("one",), Path("scores.kdl"), (Path("witness.sh"),)),
    )
    assert codec.decode(RunRequest, json.loads(codec.to_json(request))) == request


def test_a_killed_worker_costs_only_its_own_run_and_its_spend_still_counts(lab):
    solo(lab, "a", step=f"{ONE_SHOT}; sleep 600", rehearsal="tokens input=1000000 output=0")
    solo(lab, "b")
    lab.write("cellrun.kdl", PRICE)
    night = lab.start("overnight", "--run", "--rehearse", "--all", "--json")
    wait_for(lambda: lab.events("spend") and lab.named("sleep 600"), "the first run's spend")
    (worker,) = (event["pid"] for event in lab.events("started"))
    assert worker != night.pid
    os.kill(worker, signal.SIGKILL)
    done = finish(night)
    assert outcomes(done) == [("a", "lost"), ("b", "PASS")]
    assert (done.code, done.json["spent_usd"]) == (3, 1)
    wait_for(lambda: not lab.processes(), "the end of the lost run's step")


@pytest.mark.sweep
def test_a_nights_log_binds_each_line_to_its_run_as_text_or_as_json(lab):
    solo(lab, "a", judge="false")
    log = lab.root / ".eval-runs/overnight/night.log"
    (run,) = rehearsed(lab, "--all", "--json").json["runs"]
    (judged,) = (line for line in log.read_text().splitlines() if "judge holds: failed" in line)
    assert f"run={run['run_id']}" in judged
    log.unlink()

    done = rehearsed(lab, "--all", "--fresh", "--json", "--log-format", "json")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    (judged,) = (line for line in lines if line["fields"]["kind"] == "judge")
    assert (judged["cell"], judged["run"]) == ("a", done.json["runs"][0]["run_id"])
    assert judged["worker"] != judged["pid"]
    assert log.read_text() in done.err
