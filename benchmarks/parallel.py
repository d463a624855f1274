"""Several jobs at once: a night of cells that only wait, and the probes of our own corpus."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from benchmarks.corpora import JOB
from benchmarks.measuring import Figure, Settings, seconds, side_by_side
from benchmarks.versus import inspect_command, night_seconds, prepare
from tests.support import CELLRUN, ROOT

_CELLS, _WAIT, _JOBS = 40, 10, 8
_PROBE_JOBS = 3


def waiting_night(settings: Settings) -> Iterator[Figure]:
    wait = settings.size(_WAIT)
    with settings.lab() as lab:
        prepare(lab, _CELLS, f"sleep {wait}; {JOB['command']}")
        theirs = inspect_command(
            settings,
            lab,
            _CELLS,
            "--max-samples",
            str(_JOBS),
            "--max-subprocesses",
            str(_JOBS),
            "--max-sandboxes",
            str(_JOBS),
        )
        our_time, their_time = side_by_side(
            settings.rounds,
            lambda: night_seconds(lab, _CELLS, "--jobs", str(_JOBS)),
            lambda: seconds(lab, theirs),
        )
    ideal, work = _CELLS * wait / _JOBS, f"{_CELLS} cells that each wait {wait} s, {_JOBS} at once"
    measured = f"{our_time:.1f} s, {our_time / ideal:.2f} times the ideal {ideal:g} s"
    yield Figure(work, measured, "at most 1.25 times", our_time <= 1.25 * ideal)
    measured = f"{our_time:.1f} s against {their_time:.1f} s"
    yield Figure(f"{work}, against Inspect AI", measured, "no later", our_time <= their_time)


def probes(settings: Settings) -> Iterator[Figure]:
    """One round, since it takes many minutes."""
    with settings.lab() as lab:
        wanted = ["ghost-bug"] if settings.quick else [it.name for it in ROOT.glob("cells/*")]
        for name in wanted:
            shutil.copytree(ROOT / "cells" / name, lab.root / "cells" / name, symlinks=True)
        lab.write("cellrun.kdl", "hermetic")
        one, several = (
            seconds(lab, [*CELLRUN, "probe", "--all", "-q", "--jobs", str(jobs)])
            for jobs in (1, _PROBE_JOBS)
        )
    yield Figure(
        f"`probe --all --jobs {_PROBE_JOBS}`",
        f"{one / several:.2f} times as fast ({several:.0f} s against {one:.0f} s)",
        "at least 1.7 times",
        one / several >= 1.7,
    )
