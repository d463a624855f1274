"""Showing a run as it goes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from runner.cli.output import say
from runner.report.progress import progress_line
from runner.run.events import Event, Observer


@contextlib.contextmanager
def watching() -> Iterator[Observer]:
    """An observer for any number of runs, one after another."""

    def observe(event: Event) -> None:
        if line := progress_line(event):
            say(line)

    yield observe
