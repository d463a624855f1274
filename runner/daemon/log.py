"""The log of the daemon's loop: what each pass did, and each standing problem once."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

from runner.daemon.catalog import CatalogTarget
from runner.daemon.passes import PassReport, task_lines
from runner.util.log import LogFormat, make_logger
from runner.util.text import printable


class PassLog:
    """Without a format it prints what st2 does, with problems on standard error."""

    def __init__(self, target: CatalogTarget, log_format: str | None) -> None:
        style = LogFormat(log_format) if log_format else _as_st2_does
        self._log = make_logger(_write, style, host=target.host, catalog=str(target.root))
        self._last: PassReport | None = None

    def log(self, report: PassReport) -> None:
        last, self._last = self._last, report
        if not last or report.is_news_after(last):
            self._log.info("reconcile pass", tasks=report.tasks)
        old = {*last.warnings, *last.errors} if last else set()
        for speak, texts in (
            (self._log.warning, report.warnings),
            (self._log.error, report.errors),
        ):
            for text in (each for each in texts if each not in old):
                speak(text)


def _as_st2_does(_logger: object, level: str, entry: Mapping[str, Any]) -> str:
    if level != "info":
        return f"{level}: {printable(entry['event'])}"
    heading = f"{entry['timestamp']} {entry['event']} on host '{entry['host']}':"
    return "\n".join([heading, *task_lines(entry["tasks"])])


def _write(line: str) -> None:
    """A closed pipe or a full disk is no reason to stop supervising."""
    with contextlib.suppress(OSError):
        print(
            line,
            file=sys.stderr if line.startswith(("warning:", "error:")) else sys.stdout,
            flush=True,
        )
