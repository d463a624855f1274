"""One small cell, and a night of them, against the same job in Inspect AI."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import JOB, add_small_cells, write_job
from benchmarks.measuring import (
    Argv,
    BenchmarkError,
    Figure,
    Settings,
    milliseconds,
    peak_megabytes,
    seconds,
    side_by_side,
)
from tests.support import CELLRUN, Lab

_NIGHT = 50


def one_cell(settings: Settings) -> Iterator[Figure]:
    with settings.lab() as lab:
        ours = [*CELLRUN, "eval", prepare(lab, 1)[0]]
        theirs = inspect_command(settings, lab, 1)
        seconds(lab, ours)
        our_time, their_time = side_by_side(
            settings.rounds, lambda: seconds(lab, ours), lambda: seconds(lab, theirs)
        )
        our_memory, their_memory = peak_megabytes(lab, ours), peak_megabytes(lab, theirs)
    yield Figure(
        "One small cell against Inspect AI: time",
        f"{their_time / our_time:.1f} times faster "
        f"({milliseconds(our_time)} against {milliseconds(their_time)})",
        "at least 10 times faster",
        their_time / our_time >= 10,
    )
    yield Figure(
        "One small cell against Inspect AI: memory",
        f"{our_memory / their_memory:.2f} of it "
        f"({our_memory:.0f} MB against {their_memory:.0f} MB)",
        "at most half",
        our_memory <= their_memory / 2,
    )


def night(settings: Settings) -> Iterator[Figure]:
    count = settings.size(_NIGHT)
    with settings.lab() as short, settings.lab() as long:
        prepare(short, 1)
        prepare(long, count)
        one, many = inspect_command(settings, long, 1), inspect_command(settings, long, count)
        our_one, our_many, their_one, their_many = side_by_side(
            settings.rounds,
            lambda: night_seconds(short, 1),
            lambda: night_seconds(long, count),
            lambda: seconds(long, one),
            lambda: seconds(long, many),
        )
    ours, theirs = (our_many - our_one) / (count - 1), (their_many - their_one) / (count - 1)
    yield Figure(
        f"Each further cell in a night of {count}, receipts included",
        f"{milliseconds(ours)} against {milliseconds(theirs)} for each further sample",
        "no slower",
        ours <= theirs,
    )


def prepare(lab: Lab, count: int, command: str = str(JOB["command"])) -> list[str]:
    names = add_small_cells(lab, count, command)
    write_job(lab, command)
    shutil.copy(Path(__file__).with_name("jobs") / "inspect_task.py", lab.root)
    lab.write(".gitignore", ".eval-runs/\n__pycache__/\n")
    seconds(lab, [*CELLRUN, "catalog", "--write"])
    lab.commit()
    return names


def night_seconds(lab: Lab, count: int, *flags: str) -> float:
    lab.sh("git reset -q --hard && git clean -qfdx")
    taken = seconds(lab, [*CELLRUN, "overnight", "--run", "--all", *flags])
    if (receipts := len(list(lab.root.glob("evidence/receipts/*.json")))) != count:
        raise BenchmarkError(f"a night of {count} cells left {receipts} receipts")
    return taken


def inspect_command(settings: Settings, lab: Lab, samples: int, *flags: str) -> Argv:
    """Its command, which has been run once: that warms it, and shows that every sample passes."""
    assert settings.inspect is not None
    program, logs = settings.inspect / "bin/inspect", lab.base / f"logs-{samples}"
    argv = [program, "eval", "inspect_task.py", "--model", "mockllm/model", "--display", "none"]
    argv += ["--log-dir", logs, "-T", f"samples={samples}", *flags]
    seconds(lab, argv)
    log = lab.run([program, "log", "dump", "--header-only", next(logs.glob("*.eval"))]).json
    results = log.get("results") or {}
    scores = [score["metrics"]["accuracy"]["value"] for score in results.get("scores", ())]
    if results.get("completed_samples") != samples or scores != [1.0] * len(JOB["judges"]):
        raise BenchmarkError(f"Inspect AI did not pass the job: {log.get('error') or results}")
    return argv
