"""A night that outlives its caller. It forks at once, before there is any thread or connection."""

import os
import sys
from dataclasses import dataclass

from runner.schedule.night.state import StateFolder


@dataclass(frozen=True)
class LeftBehind:
    """The process that stays behind."""

    night: int
    """Its pid."""
    _waiting: int

    def wait(self) -> int | None:
        """None once the night has detached itself, or its exit code if it ended before."""
        if os.read(self._waiting, 1):
            return None
        code = os.waitstatus_to_exitcode(os.waitpid(self.night, 0)[1])
        return code if code >= 0 else 128 - code


@dataclass(frozen=True)
class Forked:
    """The night. Until it detaches itself, it has the caller's terminal and gets its Ctrl-C."""

    _gone: int

    def detach(self, state: StateFolder) -> None:
        """Raises `BrokenPipeError` if the caller was killed meanwhile."""
        log = os.open(state.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        _flush()
        os.setsid()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        os.write(self._gone, b"!")
        os.close(self._gone)


def fork_night() -> LeftBehind | Forked:
    waiting, gone = os.pipe()
    _flush()
    if pid := os.fork():
        os.close(gone)
        return LeftBehind(pid, waiting)
    os.close(waiting)
    return Forked(gone)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
