"""DING as a process of its own, typing through whichever `pty` is on PATH."""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from runner.bus.box import Box
from runner.ding.holds import note_hold
from runner.ding.queue import BACKLOG, DingQueue
from runner.terminal.keys import pasted
from runner.terminal.registry import default_root
from runner.util.aio.watch import Watch
from runner.util.errors import UserError
from runner.util.text import decode

if TYPE_CHECKING:
    from runner.ding.view import TerminalView

RETRY_AFTER = 15.0

_TIME_TO_SEND = 2.0
_TIME_TO_START = 30.0
_MISSES_BEFORE_LEAVING = 3
_TIME_TO_ECHO = 5.0
_PAUSE = 0.5
"""Between a paste and its Return."""
_LOOK_AGAIN = 0.3
_LOOK_AGAIN_AT_A_DIALOG = 2.0
_MOST_TRIES = 5
_RETURN = "key:return"


class PtyTarget:
    """It looks at the screen before it types, and where a prompt shows, again before Return."""

    def __init__(self, terminal: str, box: Box) -> None:
        self.terminal = terminal
        self.pid: int | None = None
        self._box = box
        self._hold: str | None = None
        self._had_known_box = False
        self._pasted: str | None = BACKLOG
        """The notice that may wait, unsent, at the prompt. The last ding may have left one."""
        self._tries = 0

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

    def start_over(self) -> None:
        """The terminal has a new life."""
        self._had_known_box, self._pasted, self._tries = False, None, 0

    async def type_notice(self, notice: str) -> bool:
        try:
            if not (view := await self._view()).hold and await self._type(notice, view):
                self._pasted, self._tries = None, 0
                return True
        except UserError as error:
            _say(f"cannot type into {self.terminal}, retrying in {RETRY_AFTER:.0f}s: {error}")
            await anyio.sleep(RETRY_AFTER)
        else:
            await anyio.sleep(_LOOK_AGAIN if view.is_starting else _LOOK_AGAIN_AT_A_DIALOG)
        return False

    async def _type(self, notice: str, view: TerminalView) -> bool:
        """False if the notice is not known to have been submitted, and should be tried again."""
        if not (view.has_unsent_notice and self._pasted == notice):
            self._pasted = notice
            if not view.has_prompt:
                await self._send(pasted(notice), _RETURN)
                return True
            await self._send(pasted(notice))
            await anyio.sleep(_PAUSE)
            view = await self._view_when(unsent=True)
            if view.hold or (view.is_known_box and not view.has_unsent_notice and self._retries()):
                return False
        await self._send(_RETURN)
        if not view.is_known_box:
            return True
        return not ((await self._view_when(unsent=False)).has_unsent_notice and self._retries())

    def _retries(self) -> bool:
        """A CLI that is still starting drops a paste, or ignores the Return after it."""
        self._tries += 1
        return self._tries < _MOST_TRIES

    async def _send(self, *items: str) -> None:
        keys = [word for item in items for word in ("--seq", item)]
        await _pty("send", self.terminal, "--with-delay", str(_PAUSE), *keys)

    async def _view_when(self, *, unsent: bool) -> TerminalView:
        """Give a harness's input box time to take a notice, or to let go of it."""
        deadline = anyio.current_time() + _TIME_TO_ECHO
        while (view := await self._view(is_waiting=unsent)).is_known_box:
            if view.has_unsent_notice is unsent or anyio.current_time() > deadline:
                break
            await anyio.sleep(_LOOK_AGAIN)
        return view

    async def _view(self, *, is_waiting: bool = True) -> TerminalView:
        """`is_waiting` is false when no notice is left for a dialog to hold back."""
        from runner.ding.occupant import Occupant, occupant_of
        from runner.ding.view import view_of

        # In this order, a program that draws between the two looks is seen to be at work.
        occupant = occupant_of(self.pid) if self.pid else Occupant()
        screen = await _pty("peek", "--plain", self.terminal, limit=_TIME_TO_START)
        view = view_of(screen, occupant, had_known_box=self._had_known_box)
        self._had_known_box |= view.is_known_box
        if is_waiting and view.hold != self._hold:
            self._hold = view.hold
            _say(
                f"holding a DING for {self.terminal}: {view.hold}" if view.hold else "typing again"
            )
            note_hold(self._box, None if view.is_starting else view.hold)
        return view


async def run_sidecar(box: Box, terminal: str, interval: float) -> None:
    """Returns when the terminal has come and gone, or on SIGTERM or SIGINT."""
    try:
        await _pty("--help", limit=_TIME_TO_START)
    except UserError as error:
        raise UserError(f"`pty --help` failed: {error}", "put a working `pty` on PATH") from None
    target = PtyTarget(terminal, box)
    box.create()
    note_hold(box, None)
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
            target.start_over()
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
