"""Timing whole commands, and weighing their process trees."""

from __future__ import annotations

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import Lab

Argv = Sequence[str | Path]


class BenchmarkError(Exception):
    """The work was not done, so its time would mean nothing."""


@dataclass(frozen=True)
class Settings:
    base: Path
    programs: Path
    inspect: Path | None
    """The virtual environment that has Inspect AI."""
    rounds: int
    quick: bool
    """A tenth of each size: it shows that the scripts work, and no more."""

    def size(self, full: int) -> int:
        return max(full // 10, 1) if self.quick else full

    @contextlib.contextmanager
    def lab(self) -> Iterator[Lab]:
        """A corpus, a home and a PATH of its own, with no model CLI and no credential."""
        base = Path(tempfile.mkdtemp(dir=self.base))
        with contextlib.closing(Lab(base, self.programs)) as lab:
            yield lab


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str
    holds: bool


def seconds(lab: Lab, argv: Argv, watch: Callable[[int], None] | None = None) -> float:
    """From start to exit, which must be 0. `watch` is called with its pid while it runs."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, env=lab.env, cwd=lab.root, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        with process:
            while watch and process.poll() is None:
                watch(process.pid)
        elapsed = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            said = output.read()[-2000:].decode(errors="replace")
            raise BenchmarkError(f"{argv} exited with {process.returncode}:\n{said}")
    return elapsed


def peak_megabytes(lab: Lab, argv: Argv) -> float:
    """Sampled, in a run of its own, because sampling slows what it looks at."""
    samples = [0.0]

    def sample(pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            top = psutil.Process(pid)
            samples.append(megabytes([top, *top.children(recursive=True)]))

    seconds(lab, argv, sample)
    return max(samples)


def megabytes(processes: Iterable[psutil.Process]) -> float:
    """Proportional set size: a page that several processes share is counted once in all."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def side_by_side(rounds: int, *works: Callable[[], float]) -> list[float]:
    """The median of each, taken in turns so that a change in load falls on all alike."""
    taken = [[work() for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def milliseconds(time_taken: float) -> str:
    return f"{time_taken * 1000:,.{1 if time_taken < 0.1 else 0}f} ms"
