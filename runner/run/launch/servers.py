"""A run's own servers on loopback, each started when a launch first needs it."""

import os
from collections.abc import Mapping
from pathlib import Path

import anyio

from runner.sandbox.jobs import Command, Spawner
from runner.util.aio.channel import read_some
from runner.util.python import own_command


class Servers:
    def __init__(self, reaper: Spawner, env: Mapping[str, str]) -> None:
        self._reaper, self._env = reaper, env
        self._started: dict[str, tuple[int, int]] = {}
        self._starting = anyio.Lock()

    async def start(self, module: str, *args: str) -> tuple[int, int]:
        """Its port, and a non-blocking descriptor for all that it prints after the port."""
        async with self._starting:
            if module not in self._started:
                reading, writing = os.pipe()
                os.set_blocking(reading, False)
                with open(writing, "wb"):
                    command = Command(own_command(module, *args), self._env, Path("/"))
                    await self._reaper.start(command, stdout=writing)
                line = b""
                while not line.endswith(b"\n") and (more := await read_some(reading)):
                    line += more
                self._started[module] = (int(line), reading)
        return self._started[module]

    def close(self) -> None:
        for _, output in self._started.values():
            os.close(output)
