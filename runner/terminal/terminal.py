"""One life of one command in a pty."""

import contextlib
import os
import shlex
import shutil
import signal
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import pexpect

from runner.terminal.registry import TerminalRecord
from runner.terminal.screen import Screen
from runner.util.aio.channel import read_some, write_all
from runner.util.errors import UserError

_TIME_TO_HANG_UP = 2.0
_TIME_TO_TAKE_INPUT = 10.0
_LAST_READS = 64


class Terminal:
    def __init__(self, record: TerminalRecord, env: dict[str, str]) -> None:
        self.record = record
        self.screen = Screen(*record.size)
        self.killed = False
        self.restarting = False
        self.finished = anyio.Event()
        self._child: Any = _spawn(record, env)
        self._master: int = self._child.child_fd
        self._code: int | None = None
        self._reading = anyio.CancelScope()
        self._typing = anyio.Lock()
        self.pid: int = self._child.ptyproc.pid
        os.set_blocking(self._master, False)

    @property
    def alive(self) -> bool:
        return self._code is None

    async def relay(self, listener: Callable[[bytes], Awaitable[None]]) -> int:
        """Pass output on until the command has been reaped. Returns its exit code."""
        with self._reading:
            while data := await read_some(self._master):
                await listener(self._show(data))
            await anyio.sleep_forever()
        with contextlib.suppress(OSError):
            for _ in range(_LAST_READS):
                if data := os.read(self._master, 1 << 16):
                    await listener(self._show(data))
        anyio.notify_closing(self._master)
        self._child.close()
        assert self._code is not None
        return self._code

    def reaped(self, code: int) -> None:
        self._code = code
        # The host reaps orphans and so everything: pexpect must not wait for this child again.
        self._child.ptyproc.terminated = True
        self._reading.cancel()

    async def type(self, data: bytes) -> None:
        with (
            anyio.move_on_after(_TIME_TO_TAKE_INPUT),
            contextlib.suppress(OSError, anyio.ClosedResourceError),
        ):
            async with self._typing:
                if self.alive:
                    return await write_all(self._master, data)
        raise UserError(f'Session "{self.record.id}" is not reading its input.')

    def resize(self, columns: int, rows: int) -> None:
        if self.alive and 0 < columns <= 1000 and 0 < rows <= 1000:
            self._child.setwinsize(rows, columns)
            self.screen.resize(columns, rows)

    async def hang_up(self) -> None:
        """As if its window were closed. A command that stays is killed."""
        self.killed = True
        self._signal(signal.SIGHUP)
        self._signal(signal.SIGCONT)
        with anyio.move_on_after(_TIME_TO_HANG_UP):
            await self.finished.wait()
        self._signal(signal.SIGKILL)
        await self.finished.wait()

    def _signal(self, number: int) -> None:
        # Until the command is reaped, its pid cannot be reused.
        if self.alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _show(self, data: bytes) -> bytes:
        if replies := self.screen.feed(data):
            with contextlib.suppress(OSError):
                os.write(self._master, replies)
        return data


def _spawn(record: TerminalRecord, env: dict[str, str]) -> Any:
    program, *args = record.argv
    if not os.path.isdir(record.cwd):
        raise UserError(f'Cannot start "{record.id}": {record.cwd} is not a folder.')
    path = os.path.join(record.cwd, program) if "/" in program else program
    if not (found := shutil.which(path, path=env.get("PATH", os.defpath))):
        raise UserError(f'Cannot start "{record.id}": command not found: {program}')
    columns, rows = record.size
    try:
        child: Any = pexpect.spawn(
            # Given no arguments, pexpect splits the program's name as a shell would.
            found if args else shlex.quote(found),
            args,
            cwd=record.cwd,
            env=env,
            dimensions=(rows, columns),
            preexec_fn=_default_signals,
        )
    except (OSError, ValueError, pexpect.ExceptionPexpect) as error:
        raise UserError(f'Cannot start "{record.id}": {error}') from error
    child.ptyproc.delayafterclose = child.ptyproc.delayafterterminate = 0
    return child


def _default_signals() -> None:
    for name in ("SIGPIPE", "SIGXFSZ", "SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)
