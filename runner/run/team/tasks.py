"""A seat's `exec` tasks: commands in the team's sandbox that have no terminal."""

import time
from collections import deque
from pathlib import Path

import anyio

from runner.evidence.events import Respawned, TaskExited
from runner.run.log import RunLog
from runner.sandbox.jobs import Command, Job, Spawner
from runner.spec.agent import Restart

DELAY = 2.0


class RunningTask:
    """Make it before any seat starts, while nobody can have replaced its log with a link."""

    def __init__(
        self, name: str, command: Command, logs: Path, spawner: Spawner, log: RunLog
    ) -> None:
        logs.mkdir(exist_ok=True)
        self._output = (logs / f"{name}.log").open("ab")
        self._log = log
        self._spawner = spawner
        self.name = name
        self._command = command
        self._lives: list[Job] = []

    @property
    def is_alive(self) -> bool:
        return bool(self._lives) and self._lives[-1].exit_code is None

    async def keep_running(self, supervised: bool) -> None:
        budget, log = RespawnBudget(), self._output.fileno()
        while True:
            self._lives.append(await self._spawner.start(self._command, stdout=log, stderr=log))
            self._log.emit(TaskExited(self.name, await self._lives[-1].wait()))
            if not supervised:
                return
            await anyio.sleep(budget.delay(time.monotonic()))
            self._log.emit(Respawned(self.name))

    async def end(self) -> None:
        with self._output:
            async with anyio.create_task_group() as ending:
                for job in self._lives:
                    ending.start_soon(job.end)


class RespawnBudget:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=Restart.attempts)

    def delay(self, now: float) -> float:
        """Book the next respawn, and say how long it is until then."""
        at = Restart().next_launch(self._recent, now + DELAY)
        assert at is not None
        self._recent.append(at)
        return at - now
