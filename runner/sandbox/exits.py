"""Waiting for any of several processes to end, children or not."""

import contextlib
import os
from collections.abc import Collection

import anyio

from runner.sandbox.processes import birth
from runner.util import linux

_POLL_INTERVAL = 0.5


async def any_exit(pids: Collection[int]) -> None:
    """With pidfds where there are any to be had, and by polling otherwise."""

    async def until_readable(descriptor: int) -> None:
        await anyio.wait_readable(descriptor)
        tasks.cancel_scope.cancel()

    with contextlib.ExitStack() as descriptors:
        async with anyio.create_task_group() as tasks:
            polled = []
            for pid in pids:
                if (descriptor := _open(pid)) is None:
                    polled.append(pid)
                else:
                    descriptors.callback(os.close, descriptor)
                    tasks.start_soon(until_readable, descriptor)
            # A pid that is already gone is polled too, so that it cannot make the caller spin.
            while True:
                await (anyio.sleep(_POLL_INTERVAL) if polled else anyio.sleep_forever())
                if not all(map(birth, polled)):
                    break
            tasks.cancel_scope.cancel()


def _open(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid) if linux.available() and birth(pid) else None
    except (OSError, AttributeError, OverflowError):
        return None
