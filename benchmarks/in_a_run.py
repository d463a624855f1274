"""What agents feel inside a run: the tools, the wake-up, and the runner at rest."""

from __future__ import annotations

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.measuring import BenchmarkError, Figure, Settings, megabytes, milliseconds, seconds
from tests.support import CELLRUN, CLAUDE, Lab, finish, team_kdl, wait_for

_ROUNDS = 40
_IDLE_SEATS = 8
_IDLE_SECONDS = 30
_TIME_TO_SETTLE = 3


def tools(settings: Settings) -> Iterator[Figure]:
    timer = f"exec python3 timing_seat.py '{sys.executable}' {settings.size(_ROUNDS)}"
    seats = {"timer": timer, "other": "seq 100; exec sleep 600"}
    kdl = team_kdl(seats, timeout="300s").replace('agent "timer" {', 'agent "timer" {\n  ding')
    script = (Path(__file__).with_name("jobs") / "timing_seat.py").read_text()
    with settings.lab() as lab:
        lab.cell("timing", kdl, {"fixture/work/timing_seat.py": script})
        seconds(lab, [*CELLRUN, "eval", "timing"])
        if not (written := list(lab.root.glob(".eval-runs/*/world/times.json"))):
            raise BenchmarkError("the timing seat did not finish")
        times = json.loads(written[0].read_text())
    medians = {name: statistics.median(each) for name, each in times.items()}
    bare, notice = medians.pop("bare"), medians.pop("notice")
    for name, taken in medians.items():
        yield Figure(
            f"`{name}` in a run",
            f"{taken / bare:.1f} bare starts ({milliseconds(taken)} against {milliseconds(bare)})",
            "at most 3",
            taken <= 3 * bare,
        )
    yield Figure(
        "Message written, to notice typed into an idle seat",
        f"{notice / bare:.2f} bare starts ({milliseconds(notice)})",
        "below 1",
        notice < bare,
    )


def idle(settings: Settings) -> Iterator[Figure]:
    """A team that is all idle is finished, so a ninth seat stays in one long, silent turn."""
    names = [f"idle{number}" for number in range(_IDLE_SEATS)]
    kdl = team_kdl(dict.fromkeys(["busy", *names], CLAUDE), timeout="600s")
    with settings.lab() as lab:
        lab.cell("idle", kdl, {"rehearsal/busy.sh": "sleep 600\n"})
        run = lab.start("eval", "idle", "--rehearse")
        wait_for(lambda: lab.events("wait"), "the team to boot")
        time.sleep(_TIME_TO_SETTLE)
        own = _runners_own(lab)
        before, started = _cpu_seconds(own), time.monotonic()
        time.sleep(settings.size(_IDLE_SECONDS))
        share = (_cpu_seconds(own) - before) / (time.monotonic() - started)
        memory = megabytes(own)
        states = {event["seat"]: event["state"] for event in lab.events("seat")}
        run.terminate()
        finish(run)
    if any(states[name] != "idle" for name in names):
        raise BenchmarkError(f"the seats were not idle: {states}")
    work = f"{_IDLE_SEATS} idle seats and 1 at work: the runner's {len(own)} processes"
    yield Figure(f"{work}, CPU", f"{share:.2%} of a core", "under 0.5%", share < 0.005)
    yield Figure(f"{work}, memory", f"{memory:.0f} MB", "under 150 MB", memory < 150)


def _runners_own(lab: Lab) -> list[psutil.Process]:
    """The stand-ins take the place of the CLIs, so they and what they start are left out."""
    everything, seats = lab.processes(), set()
    for process in everything:
        with contextlib.suppress(psutil.Error):
            if "runner.rehearsal.standin" in process.cmdline():
                seats |= {process, *process.children(recursive=True)}
    return [process for process in everything if process not in seats]


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
