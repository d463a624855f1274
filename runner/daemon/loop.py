"""The supervisor's loop. It owns no task: whatever ends it, they run on for the next to adopt."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import anyio

from runner.daemon.catalog import Catalog, CatalogTarget
from runner.daemon.locking import HostLock, turn
from runner.daemon.pacing import Pacing
from runner.daemon.passes import PassReport, run_pass, task_lines
from runner.sandbox.exits import any_exit
from runner.sandbox.family import reap
from runner.spec import listing
from runner.util.aio.interrupts import Interrupts
from runner.util.aio.watch import Watch
from runner.util.log import LogFormat, make_logger
from runner.util.text import printable

_SETTLE = 0.1
"""How long files must rest before they are read, and how long exits are gathered."""
_LONGEST_SETTLE = 2.0
_RETRY_SNAPSHOT = 2.0


def supervise(
    target: CatalogTarget, log: Callable[[PassReport], None], *, interval: float, grace: float
) -> None:
    """Returns on SIGINT, SIGTERM or SIGHUP. Raises a `UserError` if the host has a supervisor."""
    target.root.mkdir(parents=True, exist_ok=True)
    pacing = Pacing(grace)
    with Interrupts() as interrupts, HostLock(target).held(), Watch() as watch:
        while not interrupts.received:
            with turn(target.root):
                catalog = target.read()
                report = run_pass(catalog, pacing, interrupted=lambda: interrupts.received)
            log(report)
            if report.pids is None:
                pause = min(interval, _RETRY_SNAPSHOT)
            else:
                # Only the next snapshot gives the pids of what was launched.
                pause = 0 if report.attempted else min(interval, pacing.due - time.monotonic())
            anyio.run(_rest, catalog, report.pids or [], pause, interrupts, watch)


async def _rest(
    catalog: Catalog, pids: list[int], at_most: float, interrupts: Interrupts, watch: Watch
) -> None:
    """Wait until there is a reason for another pass."""

    async def wake_after(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        tasks.cancel_scope.cancel()

    async def task_exit() -> None:
        await any_exit(pids)
        await anyio.sleep(_SETTLE)

    async def reap_children() -> None:
        with anyio.open_signal_receiver(signal.SIGCHLD) as exits:
            reap()
            async for _ in exits:
                reap()

    with anyio.move_on_after(max(at_most, _SETTLE)):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(reap_children)
            for wait in (interrupts.wait, task_exit, lambda: _edit(catalog, watch)):
                tasks.start_soon(wake_after, wait)


async def _edit(catalog: Catalog, watch: Watch) -> None:
    """Wait until a declaration has changed, and then for its writer to finish."""
    while (seen := _look(catalog, watch)) == catalog.declared.stamps:
        await watch.changed()
        await anyio.sleep(_SETTLE)
    with anyio.move_on_after(_LONGEST_SETTLE):
        while True:
            await anyio.sleep(_SETTLE)
            if seen == (seen := _look(catalog, watch)):
                return


def _look(catalog: Catalog, watch: Watch) -> Mapping[str, str]:
    if team := catalog.target.team:
        watch.add(team.parent)
        return listing.stamps([str(team)])
    root, declared = str(catalog.root), catalog.declared
    holding = {str(Path(path).parent) for path in declared.stamps}
    watch.add(root)
    for folder, _ in listing.walk(root):
        # Agents write in their workspaces all day.
        if folder in holding or not listing.is_work(os.path.join(folder, ""), declared.workspaces):
            watch.add(folder)
    return listing.current_stamps(root, declared.workspaces)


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
        for say, texts in ((self._log.warning, report.warnings), (self._log.error, report.errors)):
            for text in (each for each in texts if each not in old):
                say(text)


def _as_st2_does(_logger: object, level: str, entry: Mapping[str, Any]) -> str:
    if level != "info":
        return f"{level}: {printable(entry['event'])}"
    heading = f"{entry['timestamp']} {entry['event']} on host '{entry['host']}':"
    return "\n".join([heading, *task_lines(entry["tasks"])])


def _write(line: str) -> None:
    """A closed pipe or a full disk is no reason to stop supervising."""
    with contextlib.suppress(OSError):
        stream = sys.stderr if line.startswith(("warning:", "error:")) else sys.stdout
        print(line, file=stream, flush=True)
