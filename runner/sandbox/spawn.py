"""Starting a program in a session of its own, from a small process without threads."""

from __future__ import annotations

import os
import signal

from runner.util.python import replace_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

CANNOT_START = 127


def spawn_apart(argv: list[str], env: Mapping[str, str], cwd: str, streams: Sequence[int]) -> int:
    """Returns its pid. `streams` become its standard input, output and error.

    `os.posix_spawn` cannot start a session in the portable Pythons that conda and uv install.
    """
    if pid := os.fork():
        return pid
    try:
        signal.set_wakeup_fd(-1)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for target, stream in enumerate(streams):
            os.dup2(stream, target)
            os.set_inheritable(target, True)
        os.chdir(cwd)
        replace_process(argv, env)
    except (OSError, ValueError) as error:
        os.write(2, f"cellrun: cannot start {argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(CANNOT_START)
