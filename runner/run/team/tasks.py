"""A seat's `exec` tasks: commands in the team's sandbox that have no terminal."""

from __future__ import annotations

import time

import anyio

from runner.run.rig import Rig
from runner.run.team.respawn import RespawnBudget
from runner.sandbox.jobs import Command, Job, Spawner


class RunningTask:
    """Make it before any seat starts, while nobody can have replaced its log with a link."""

    def __init__(self, rig: Rig, spawner: Spawner, name: str, command: Command) -> None:
        (rig.catalog / "logs").mkdir(exist_ok=True)
        self._log = (rig.catalog / "logs" / f"{name}.log").open("ab")
        self._rig = rig
        self._spawner = spawner
        self._name = name
        self._command = command
        self._lives: list[Job] = []

    async def keep_running(self) -> None:
        rig, budget, log = self._rig, RespawnBudget(), self._log.fileno()
        while True:
            self._lives.append(await self._spawner.start(self._command, stdout=log, stderr=log))
            rig.log.emit("exit", task=self._name, code=await self._lives[-1].wait())
            if not rig.cell.supervise:
                return
            await anyio.sleep(budget.delay(time.monotonic()))
            rig.log.emit("respawn", id=self._name)

    async def end(self) -> None:
        with self._log:
            async with anyio.create_task_group() as ending:
                for job in self._lives:
                    ending.start_soon(job.end)
