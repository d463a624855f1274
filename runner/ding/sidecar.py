"""DING as a process of its own, typing through whichever `pty` is on PATH."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import anyio

from runner.bus.box import Box
from runner.ding.queue import DingQueue
from runner.system.errors import UserError
from runner.system.watch import Watch
from runner.terminal.keys import pasted
from runner.terminal.registry import default_root

RETRY_AFTER = 15.0

_TIME_TO_SEND = 2.0
_MISSES_BEFORE_LEAVING = 3


class PtyTarget:
    def __init__(self, terminal: str) -> None:
        self.terminal = terminal
        self.pid: int | None = None

    def look(self) -> int | None:
        """The terminal's pid, if it is alive."""
        try:
            self.pid = int(Path(default_root(), f"{self.terminal}.pid").read_bytes())
            os.kill(self.pid, 0)
        except (OSError, ValueError, OverflowError):
            self.pid = None
        return self.pid

    def can_hear(self) -> bool:
        return self.pid is not None

    async def hear(self, notice: str) -> bool:
        send = ["send", self.terminal, "--with-delay", "0.5"]
        problem = await _pty(*send, "--seq", pasted(notice), "--seq", "key:return")
        if problem:
            _say(f"cannot type into {self.terminal}, retrying in {RETRY_AFTER:.0f}s: {problem}")
            await anyio.sleep(RETRY_AFTER)
        return not problem


async def run_sidecar(box: Box, terminal: str, interval: float) -> None:
    """Returns when the terminal has come and gone, or on SIGTERM or SIGINT."""
    if problem := await _pty("--help"):
        raise UserError(f"`pty --help` failed: {problem}", "put a working `pty` on PATH")
    target = PtyTarget(terminal)
    box.create()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals, Watch() as watch:
        watch.add(box.inbox)
        queue = DingQueue(box, target)
        _say(f"ready — found {len(queue.backlog)} existing unread message(s) for {box.id}")

        async def follow_inbox() -> None:
            while True:
                await watch.changed(interval)
                watch.add(box.inbox)
                queue.cue.give()

        async def follow_terminal() -> None:
            await _outlive(
                target, queue, interval, lambda: tasks.start_soon(queue.keep_presence_fresh)
            )
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for task in (follow_inbox, follow_terminal, queue.run):
                tasks.start_soon(task)
            await anext(signals)
            tasks.cancel_scope.cancel()


async def _outlive(
    target: PtyTarget, queue: DingQueue, interval: float, on_first_sight: Callable[[], object]
) -> None:
    while not (known := target.look()):
        await anyio.sleep(min(interval, 0.2))
    on_first_sight()
    misses = 0
    while misses < _MISSES_BEFORE_LEAVING:
        queue.cue.give()
        # However short the interval, a restart must not count as three misses.
        await anyio.sleep(max(interval, 0.5) if misses else interval)
        misses = 0 if (pid := target.look()) else misses + 1
        if pid and pid != known:
            known = pid
            queue.start_over()


async def _pty(*args: str) -> str | None:
    """What went wrong, if anything."""
    try:
        with anyio.fail_after(_TIME_TO_SEND):
            done = await anyio.run_process(["pty", *args], stdin=subprocess.DEVNULL, check=False)
    except TimeoutError:
        return f"timed out after {_TIME_TO_SEND}s"
    except OSError as error:
        return str(error)
    said = done.stderr.decode(errors="replace").strip()
    return f"exit {done.returncode}: {said}" if done.returncode else None


def _say(text: str) -> None:
    print(f"st2 ding: {text}", file=sys.stderr, flush=True)
