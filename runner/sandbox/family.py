"""Finding and ending everything that descends from this process."""

from __future__ import annotations

import os
import signal
import time

from runner.util import linux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from psutil import Process

GRACE = 3.0
"""Seconds between SIGTERM and SIGKILL, in which the CLIs flush their transcripts."""

_AFTER_KILL = 5.0
_MARK = "CELLRUN_FAMILY_"


class Family:
    """This process's descendants, however they detach.

    On Linux it adopts orphans, so none can leave. Elsewhere they are known by a mark in their
    environment, which a process can shed.
    """

    def __init__(self) -> None:
        linux.adopt_orphans()
        self._mark = _MARK + os.urandom(6).hex().upper()
        os.environ[self._mark] = "1"

    def marked(self, env: dict[str, str]) -> dict[str, str]:
        """The environment to give a child."""
        if linux.available():
            return env
        ours = (name for name in os.environ if name.startswith(_MARK))
        return env | dict.fromkeys((*ours, linux.PORTABLE), "1")

    def is_surely_empty(self) -> bool:
        """A quick test, without the cost of loading psutil."""
        return linux.available() and not _has_children()

    def members(self, spare: Collection[int] = ()) -> list[Process]:
        """Those alive now, but for the processes in `spare` and their own descendants."""
        if self.is_surely_empty():
            return []
        import psutil

        found = set(psutil.Process().children(recursive=True))
        if not linux.available():
            everyone = psutil.process_iter(["environ"])
            found |= {each for each in everyone if self._mark in (each.info["environ"] or ())}
        for process in [each for each in found if each.pid in spare]:
            try:
                found -= {process, *process.children(recursive=True)}
            except psutil.Error:
                continue
        return [each for each in found if each.pid != os.getpid() and _is_alive(each)]

    def ending(self, spare: Collection[int] = ()) -> Iterator[float]:
        """End the members: SIGTERM, `GRACE`, then SIGKILL. Yields the seconds to wait each round.

        psutil compares start times before it signals, so a reused pid is left alone.
        """
        started = time.monotonic()
        warned: set[Process] = set()
        pause = 0.005
        # One look can miss a process that changes parents meanwhile, so it takes two to be sure.
        while members := self.members(spare) or self.members(spare):
            waited = time.monotonic() - started
            if waited > GRACE + _AFTER_KILL:
                return
            for process in members:
                if waited > GRACE:
                    _send(process, signal.SIGKILL)
                elif process not in warned:
                    warned.add(process)
                    _send(process, signal.SIGTERM)
                    _send(process, signal.SIGCONT)
            yield pause
            pause = min(pause * 2, 0.1) if waited < GRACE else 0.005

    def survivors(self) -> list[str]:
        return [_describe(process) for process in self.members()]


def reap() -> dict[int, int]:
    """Collect dead children: each pid with its exit code, negative for a signal."""
    codes = {}
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        pass
    return codes


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_alive(process: Process) -> bool:
    import psutil

    try:
        # A process whose first thread has exited reads as a zombie while the others still run.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def _send(process: Process, number: int) -> None:
    import psutil

    try:
        process.send_signal(number)
    except psutil.Error:
        return


def _describe(process: Process) -> str:
    import psutil

    try:
        return f"{process.pid} {process.name()}"
    except psutil.Error:
        return str(process.pid)
