"""A seat's tasks: the commands that run beside it in the team's sandbox."""

import abc
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

import anyio

from runner.cell.model import TerminalSpec
from runner.evidence.events import Respawned, TaskExited
from runner.run.log import RunLog
from runner.sandbox.jobs import Command, Job, Spawner
from runner.spec.agent import Restart
from runner.terminal.link import Exited, HostError, HostLink
from runner.terminal.registry import TerminalRecord
from runner.util.aio.cue import Cue

DELAY = 2.0
SIZE = [120, 40]
CANNOT_START = 126


class RunningTask(abc.ABC):
    def __init__(self, name: str, command: Command, log: RunLog) -> None:
        self.name = name
        self.is_alive = False
        self.starts = 0
        self.started_at = 0.0
        self._command, self._log = command, log

    async def keep_running(self, supervised: bool, on_exit: Callable[[Self, int], None]) -> None:
        budget = RespawnBudget()
        while True:
            self.is_alive, self.starts, self.started_at = True, self.starts + 1, time.monotonic()
            code = await self._live()
            self.is_alive = False
            self._log.emit(TaskExited(self.name, code))
            on_exit(self, code)
            if not supervised:
                return
            await anyio.sleep(budget.delay(time.monotonic()))
            self._log.emit(Respawned(self.name))

    @abc.abstractmethod
    async def _live(self) -> int:
        """Start it, and wait for its exit code."""


class ExecTask(RunningTask):
    """Make it before any seat starts, while nobody can have replaced its log with a link."""

    def __init__(
        self, name: str, command: Command, logs: Path, spawner: Spawner, log: RunLog
    ) -> None:
        super().__init__(name, command, log)
        logs.mkdir(exist_ok=True)
        self._output = (logs / f"{name}.log").open("ab")
        self._spawner = spawner
        self._lives: list[Job] = []

    async def _live(self) -> int:
        log = self._output.fileno()
        self._lives.append(await self._spawner.start(self._command, stdout=log, stderr=log))
        return await self._lives[-1].wait()

    async def end(self) -> None:
        with self._output:
            async with anyio.create_task_group() as ending:
                for job in self._lives:
                    ending.start_soon(job.end)


class TerminalTask(RunningTask):
    """A declared agent's further pty task. The pty host ends it, with the seats."""

    def __init__(self, spec: TerminalSpec, command: Command, link: HostLink, log: RunLog) -> None:
        super().__init__(spec.id, command, log)
        self._spec, self._link = spec, link
        self._code: int | None = None
        self._exited = Cue()

    def on_exit(self, news: Exited) -> None:
        if not news.restarting:
            self._code = news.code
            self._exited.give()

    async def _live(self) -> int:
        self._code = None
        try:
            await start_terminal(self._link, self._spec, self._command)
        except HostError:
            return CANNOT_START
        while self._code is None:
            await self._exited.wait()
        return self._code


async def start_terminal(link: HostLink, spec: TerminalSpec, command: Command) -> None:
    record = {
        "id": spec.id,
        "argv": list(command.argv),
        "cwd": str(command.cwd),
        "name": spec.name,
        "tags": {**spec.tags, "keep": "true"},
        "size": SIZE,
    }
    await link.run(TerminalRecord(record), dict(command.env))


class RespawnBudget:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=Restart.attempts)

    def delay(self, now: float) -> float:
        """Book the next respawn, and say how long it is until then."""
        at = Restart().next_launch(self._recent, now + DELAY)
        assert at is not None
        self._recent.append(at)
        return at - now
