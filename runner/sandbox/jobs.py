"""The supervisor's side of the reaper: starting commands whose whole trees can be ended."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from runner.sandbox.family import GRACE
from runner.util import linux, wire
from runner.util.aio.channel import Channel, read_some
from runner.util.python import own_command

if TYPE_CHECKING:
    import psutil

KILLED = -9
_TIME_TO_END = GRACE + 10


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path


class Job:
    """A command and all that it starts. Those outlive the command, until `end`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._receiving = anyio.Lock()
        self.exit_code: int | None = None

    async def wait(self) -> int:
        """The command's exit code, negative for a signal."""
        async with self._receiving:
            if self.exit_code is None:
                frame = await self._channel.receive()
                self.exit_code = frame[0].get("exit", KILLED) if frame else KILLED
        return self.exit_code

    async def end(self) -> None:
        """End the whole tree and wait until it is gone, even if the caller is being cancelled."""
        self._channel.finish_sending()
        with anyio.move_on_after(_TIME_TO_END, shield=True):
            async with self._receiving:
                while self._channel.socket.fileno() >= 0 and await self._channel.receive():
                    pass
                self._channel.close()


class Spawner:
    """Asks a reaper, ours or one inside a sandbox, to start jobs."""

    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self._jobs: list[socket.socket] = []

    async def start(
        self,
        command: Command,
        *,
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
    ) -> Job:
        program = shutil.which(command.argv[0], path=command.env.get("PATH")) or command.argv[0]
        ours, theirs = socket.socketpair()
        self._jobs = [each for each in self._jobs if each.fileno() >= 0] + [ours]
        channel = Channel(ours)
        # If the reaper is gone, the job reads as killed.
        with contextlib.suppress(ConnectionError):
            with theirs, open(os.devnull, "r+b") as null:
                streams = [null.fileno() if fd is None else fd for fd in (stdin, stdout, stderr)]
                socket.send_fds(self.control, [b"j"], [theirs.fileno(), *streams])
            argv = [program, *command.argv[1:]]
            await channel.send({"argv": argv, "env": dict(command.env), "cwd": str(command.cwd)})
        return Job(channel)

    async def run(
        self, command: Command, timeout: float, output: Callable[[bytes], None]
    ) -> int | None:
        """Run a command to its end, then end what it left. None if it ran out of time."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        async def relay() -> None:
            while data := await read_some(reading):
                output(data)

        try:
            try:
                job = await self.start(command, stdout=writing, stderr=writing)
            finally:
                os.close(writing)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay)
                try:
                    with anyio.move_on_after(timeout):
                        await job.wait()
                finally:
                    await job.end()
                # Only a process that was handed the pipe from outside the tree can still hold it.
                tasks.cancel_scope.deadline = anyio.current_time() + 1
        finally:
            os.close(reading)
        return job.exit_code

    async def output_of(self, command: Command, timeout: float) -> tuple[int | None, bytes]:
        output = bytearray()
        code = await self.run(command, timeout, output.extend)
        return code, bytes(output)

    def release(self) -> None:
        """Let go of every job, so that each job reaper ends its tree."""
        for each in self._jobs:
            each.close()


class Reaper(Spawner):
    """The reaper process of one run."""

    def __init__(self, watchdog: float, *, wrapper: Sequence[str] = ()) -> None:
        ours, theirs = socket.socketpair()
        command = own_command("runner.sandbox.reaper", str(os.getpid()), str(watchdog))
        with theirs:
            self._process = subprocess.Popen(
                [*wrapper, *command],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={} if linux.available() else {linux.PORTABLE: "1"},
                cwd="/",
                start_new_session=True,
            )
        super().__init__(ours)

    def processes(self) -> list[psutil.Process]:
        """Everything below the process that was started, parents first."""
        import psutil

        try:
            return psutil.Process(self._process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def close(self) -> list[str]:
        """End everything, and name what would not die. This blocks: nothing may cancel it."""
        self.release()
        with self.control:
            self.control.settimeout(_TIME_TO_END)
            try:
                self.control.shutdown(socket.SHUT_WR)
                survivors: list[str] = wire.Wire(self.control).receive()[0]["survivors"]
            except (EOFError, OSError):
                survivors = ["unknown: the reaper did not report"]
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_TIME_TO_END)
        return survivors
