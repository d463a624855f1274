"""A night's log: its events, each with the cell, variant, run and worker that it belongs to."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from runner.evidence import events
from runner.report.text.progress import describe, progress_line
from runner.util.log import FIELDS, LogFormat, make_logger

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

_WARNINGS = (
    events.Aborted,
    events.CrashReported,
    events.Noticed,
    events.ProviderFailed,
    events.RunnerCrashed,
)
_ALWAYS = (*_WARNINGS, events.RunStarted, events.JudgeEnded)


@contextlib.contextmanager
def night_log(
    path: Path, style: LogFormat, *, verbose: bool, echo: Callable[[str], None] | None
) -> Iterator[events.Observer]:
    """Appends to `path`. A full disk loses the line, and never the night."""

    def write(line: str) -> None:
        with contextlib.suppress(OSError):
            file.write(f"{line}\n".encode())
        if echo:
            echo(line)

    night = make_logger(write, style, verbose=verbose, pid=os.getpid())
    by_job: dict[int, FilteringBoundLogger] = {}

    def observe(event: events.Event) -> None:
        log = by_job.get(event.job, night)
        if isinstance(event, events.LeftQueue):
            by_job.pop(event.job, None)
            return
        if isinstance(event, events.NextInQueue):
            log = by_job[event.job] = night.bind(cell=event.cell, variant=event.variant)
        elif isinstance(event, events.RunStarted):
            log = by_job[event.job] = log.bind(run=event.run_id, worker=event.worker or event.pid)
        line = progress_line(event)
        usual = log.info if line or isinstance(event, _ALWAYS) else log.debug
        speak = log.warning if isinstance(event, _WARNINGS) else usual
        speak(line or describe(event), **{FIELDS: {"kind": event.kind, **event.details}})

    with path.open("ab", buffering=0) as file:
        yield observe
