"""DING as a process of its own, typing through whichever `pty` is on PATH."""

import functools
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import anyio

from runner.bus.box import Box
from runner.ding.queue import BACKLOG, DingQueue
from runner.terminal.keys import pasted
from runner.terminal.registry import default_root
from runner.util.aio.watch import Watch
from runner.util.errors import UserError
from runner.util.text import decode

RETRY_AFTER = 15.0

_TIME_TO_SEND = 2.0
_TIME_TO_START = 30.0
_MISSES_BEFORE_LEAVING = 3
_INPUT_BOX = re.compile(r"^[ │]*[❯›>](?:[^\S\n]|$)", re.MULTILINE)


class PtyTarget:
    def __init__(self, terminal: str) -> None:
        self.terminal = terminal
        self.pid: int | None = None
        self._first_notice = True

    def look(self) -> int | None:
        """The terminal's pid, if it is alive."""
        try:
            self.pid = int(Path(default_root(), f"{self.terminal}.pid").read_bytes())
            os.kill(self.pid, 0)
        except (OSError, ValueError, OverflowError):
            self.pid = None
        return self.pid

    def accepts_notice(self) -> bool:
        return self.pid is not None

    async def type_notice(self, notice: str) -> bool:
        first, self._first_notice = self._first_notice, False
        keys = ["--seq", pasted(notice), "--seq", "key:return"]
        try:
            # The last ding may have died between its paste and its Return.
            if first and notice == BACKLOG and await self._holds_a_notice():
                keys = keys[2:]
            await _pty("send", self.terminal, "--with-delay", "0.5", *keys)
        except UserError as error:
            _say(f"cannot type into {self.terminal}, retrying in {RETRY_AFTER:.0f}s: {error}")
            await anyio.sleep(RETRY_AFTER)
            return False
        return True

    async def _holds_a_notice(self) -> bool:
        try:
            return has_unsent_notice(await _pty("peek", "--plain", self.terminal))
        except UserError:
            return False


def has_unsent_notice(screen: str) -> bool:
    """Whether the input box, which is the last prompt on the screen, starts with a notice."""
    *above, box = _INPUT_BOX.split(screen)
    return bool(above) and box.lstrip(" ").startswith("[DING] ")


async def run_sidecar(box: Box, terminal: str, interval: float) -> None:
    """Returns when the terminal has come and gone, or on SIGTERM or SIGINT."""
    try:
        await _pty("--help", limit=_TIME_TO_START)
    except UserError as error:
        raise UserError(f"`pty --help` failed: {error}", "put a working `pty` on PATH") from None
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
            keep_fresh = functools.partial(tasks.start_soon, queue.keep_presence_fresh)
            await _outlive(target, queue, interval, keep_fresh)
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


async def _pty(*args: str, limit: float = _TIME_TO_SEND) -> str:
    try:
        with anyio.fail_after(limit):
            done = await anyio.run_process(["pty", *args], stdin=subprocess.DEVNULL, check=False)
    except TimeoutError:
        raise UserError(f"timed out after {limit}s") from None
    except OSError as error:
        raise UserError(str(error)) from None
    if done.returncode:
        raise UserError(f"exit {done.returncode}: {decode(done.stderr).strip()}")
    return decode(done.stdout)


def _say(text: str) -> None:
    print(f"st2 ding: {text}", file=sys.stderr, flush=True)
