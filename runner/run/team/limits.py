"""Noticing a team that takes more of the machine than it may."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import anyio
import anyio.to_thread
import psutil

from runner.run.team.buslog import BusLog
from runner.util import linux
from runner.util.trees import entries_below
from runner.world.scratch import Scratch

_LOOK_EVERY = 1.0
_MEASURE_EVERY = 60.0
_REST_PER_SECOND_OF_WORK = 5


@dataclass(frozen=True)
class PassedLimit:
    name: str
    used: int
    limit: int

    @property
    def text(self) -> str:
        size, unit = (1e6, " MB") if self.limit >= 10**7 else (1e3, " KB")
        size, unit = (1, "") if self.name == "processes" else (size, unit)
        used, limit = (f"{n / size:,.0f}{unit}" for n in (self.used, self.limit))
        return f"the team passed its limit on {self.name}, and was ended: {used} against {limit}"


async def first_limit_passed(
    limits: Mapping[str, int],
    scratch: Scratch,
    bus: BusLog,
    processes: Callable[[], list[psutil.Process]],
) -> PassedLimit:
    """Measuring a team is slow, so it waits until the whole machine's use has grown enough."""
    measures: dict[str, Callable[[], int]] = {
        "processes": lambda: len(processes()),
        "memory": lambda: _memory(processes(), limits["memory"]),
        "disk": lambda: _disk(scratch),
    }
    # For each: when it is due at the latest, and the machine's use from which it is due at once.
    due = dict.fromkeys(measures, (0.0, 0))
    while bus.size <= limits["mail"]:
        await anyio.sleep(_LOOK_EVERY)
        for name, machine in _machine_use(scratch).items():
            if (began := time.monotonic()) < due[name][0] and machine < due[name][1]:
                continue
            used = await anyio.to_thread.run_sync(measures[name], abandon_on_cancel=True)
            if used > limits[name]:
                return PassedLimit(name, used, limits[name])
            due[name] = (began + _MEASURE_EVERY, machine + (limits[name] - used) // 2)
            await anyio.sleep((time.monotonic() - began) * _REST_PER_SECOND_OF_WORK)
    return PassedLimit("mail", bus.size, limits["mail"])


def _machine_use(scratch: Scratch) -> dict[str, int]:
    count = len(os.listdir("/proc") if linux.available() else psutil.pids())
    memory, disk = psutil.virtual_memory(), shutil.disk_usage(scratch.root)
    return {"processes": count, "memory": memory.total - memory.available, "disk": disk.used}


def _memory(processes: list[psutil.Process], limit: int) -> int:
    """Resident sizes count shared pages many times, so a sum past the limit is taken again."""

    def total(size: Callable[[psutil.Process], int]) -> int:
        sizes = []
        for process in processes:
            with contextlib.suppress(psutil.Error):
                sizes.append(size(process))
        return sum(sizes)

    resident = total(lambda it: it.memory_info().rss)
    is_doubtful = resident > limit and linux.available()
    return total(lambda it: it.memory_full_info().pss) if is_doubtful else resident


def _disk(scratch: Scratch) -> int:
    blocks: dict[int, int] = {}
    for entry in entries_below(scratch.root):
        with contextlib.suppress(OSError):
            blocks[entry.inode()] = entry.stat(follow_symlinks=False).st_blocks
    return 512 * sum(blocks.values())
