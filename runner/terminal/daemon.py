"""The pty host as a program: `ROOT [--supervised]`.

Alone, it is started on demand and leaves with its last terminal. Supervised, it is the first
process inside a team's mask. Its standard input is then a socket to the supervisor, and its
standard output the socket of a keeper that it forks, which runs steps and tasks in the same mask.
"""

from __future__ import annotations

import os

from runner.system import keeper, linux
from runner.system.family import Family
from runner.system.locks import take_lock
from runner.system.python import enable_libraries
from runner.terminal.registry import RUNNING, VANISHED, Registry


def main(args: list[str]) -> int:
    registry, supervised = Registry(args[0]), "--supervised" in args
    os.chdir("/")
    # A caller that waits for the end of its pipes must not wait for the host.
    os.closerange(3, min(os.sysconf("SC_OPEN_MAX"), 1 << 20))
    family = Family()
    if take_lock(registry.lock) is None:
        return 1
    keeper_pid = _fork_keeper() if supervised else None
    linux.hide_memory()
    for record in registry.records():
        if record.status == RUNNING:
            record.status = VANISHED
            registry.save(record)

    enable_libraries()
    import anyio

    from runner.terminal.serving import serve

    anyio.run(serve, registry, family, keeper_pid)
    return 0


def _fork_keeper() -> int:
    if pid := os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return pid
    try:
        os.dup2(1, 0)
        os.dup2(2, 1)
        keeper.keep(0)
    finally:
        os._exit(0)
