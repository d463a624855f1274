"""The pty host as a program: `ROOT [--supervised]`.

Alone, it is started on demand and exits with its last terminal. Supervised, it is the first
process inside a team's sandbox. Its standard input is then a socket to the supervisor. Its standard
output is the socket of a reaper that it forks, which runs steps and tasks in the same sandbox.
"""

import os

from runner.sandbox import reaper
from runner.sandbox.family import Family
from runner.terminal.registry import RUNNING, VANISHED, Registry
from runner.util import linux
from runner.util.locks import lock_file


def main(args: list[str]) -> int:
    registry, supervised = Registry(args[0]), "--supervised" in args
    os.chdir("/")
    # A caller that waits for the end of its pipes must not wait for the host.
    os.closerange(3, min(os.sysconf("SC_OPEN_MAX"), 1 << 20))
    family = Family()
    if not lock_file(registry.lock, wait=False):
        return 1
    reaper_pid = _fork_reaper() if supervised else None
    linux.hide_memory()
    for record in registry.records():
        if record.status == RUNNING:
            record.status = VANISHED
            registry.save(record)

    import anyio

    from runner.terminal.serving import serve

    anyio.run(serve, registry, family, reaper_pid)
    return 0


def _fork_reaper() -> int:
    if pid := os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return pid
    try:
        os.dup2(1, 0)
        os.dup2(2, 1)
        reaper.serve(0)
    finally:
        os._exit(0)
