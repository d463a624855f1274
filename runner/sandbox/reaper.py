"""The reaper: a small process above everything that a run starts.

It forks a *job reaper* for each job, which starts the job's command. Both adopt orphans, and both
end everything below them when their socket closes. The kernel closes the sockets of a dead
supervisor, so `kill -9` of cellrun leaks nothing. `jobs` is the supervisor's side of this.
"""

from __future__ import annotations

import _socket
import os
import select
import signal
import time

from runner.sandbox.family import Family, reap
from runner.sandbox.spawn import spawn_apart
from runner.util.wire import Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

WATCHDOG_SIGNAL = signal.SIGUSR1

_TIME_TO_ANSWER_THE_WATCHDOG = 20.0
_DESCRIPTORS_PER_JOB = 4
_MOMENTS = 20


def main(args: list[str]) -> NoReturn:
    """Arguments: the supervisor's pid, and the seconds after which it counts as stuck."""
    serve(0, (int(args[0]), float(args[1])))
    os._exit(0)


def serve(descriptor: int, watchdog: tuple[int, float] | None = None) -> None:
    """Start jobs on request until the socket closes or the watchdog's time is up."""
    control = _socket.socket(fileno=descriptor)
    family, children = Family(), _Children()
    deadline = time.monotonic() + watchdog[1] if watchdog else None
    while on_time := children.wait_for(descriptor, deadline):
        if not (descriptors := _receive_descriptors(control)):
            break
        if os.fork() == 0:
            _become_job_reaper(control, children, descriptors)
        for each in descriptors:
            os.close(each)
    _let_job_reapers_leave(family)
    _end(family, Wire(control))
    if watchdog and not on_time:
        _wake(watchdog[0], descriptor)


class _Children:
    """Reaps children while waiting for a descriptor."""

    def __init__(self) -> None:
        self.signals, self.wakeup = os.pipe()
        os.set_blocking(self.wakeup, False)
        signal.set_wakeup_fd(self.wakeup, warn_on_full_buffer=False)
        # Only a closed socket ends a reaper: a signal would leave its family unattended.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def wait_for(self, descriptor: int, deadline: float | None) -> bool:
        """Whether `descriptor` became readable before the deadline."""
        while deadline is None or deadline > time.monotonic():
            if self.next_event(descriptor, deadline) is None:
                return True
        return False

    def next_event(self, descriptor: int, deadline: float | None = None) -> dict[int, int] | None:
        """None if `descriptor` is readable, else the children that ended."""
        left = None if deadline is None else max(0.0, deadline - time.monotonic())
        ready = select.select([descriptor, self.signals], [], [], left)[0]
        if self.signals in ready:
            os.read(self.signals, 4096)
        elif ready:
            return None
        return reap()

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self.signals)
        os.close(self.wakeup)


def _receive_descriptors(control: _socket.socket) -> list[int]:
    try:
        _, extras, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(4 * _DESCRIPTORS_PER_JOB))
    except ConnectionError:
        return []
    descriptors = [each for _, _, data in extras for each in memoryview(data).cast("i")]
    for each in descriptors:
        os.set_inheritable(each, False)
    return descriptors


def _become_job_reaper(
    control: _socket.socket, children: _Children, descriptors: list[int]
) -> NoReturn:
    try:
        children.close()
        # Standard input stays occupied, so that no later descriptor takes its number.
        os.dup2(os.open(os.devnull, os.O_RDONLY), control.detach(), inheritable=False)
        _run_job(Wire(_socket.socket(fileno=descriptors[0])), descriptors[1:])
    finally:
        os._exit(0)


def _run_job(wire: Wire, streams: list[int]) -> None:
    family, children = Family(), _Children()
    request, _ = wire.receive()
    pid = spawn_apart(request["argv"], family.marked(request["env"]), request["cwd"], streams)
    for stream in streams:
        os.close(stream)
    while (ended := children.next_event(wire.socket.fileno())) is not None:
        if pid in ended:
            _send(wire, {"exit": ended[pid]})
    _end(family, wire)


def _let_job_reapers_leave(family: Family) -> None:
    """Their sockets closed with ours, and one with nothing to end is gone in a moment."""
    for _ in range(_MOMENTS):
        reap()
        if family.is_surely_empty():
            return
        time.sleep(0.001)


def _end(family: Family, wire: Wire) -> None:
    reap()
    # A job reaper ignores SIGTERM, and leaves when its own socket closes or the grace is over.
    for pause in family.ending():
        time.sleep(pause)
        reap()
    reap()
    _send(wire, {"survivors": family.survivors()})


def _send(wire: Wire, news: dict[str, Any]) -> None:
    try:
        wire.send(news)
    except OSError:
        return


def _wake(supervisor: int, descriptor: int) -> None:
    """Give a stuck supervisor the chance to write its receipt, then end it.

    While its socket is open the supervisor is alive, so its pid cannot have been reused.
    """
    hangup = select.poll()
    hangup.register(descriptor, select.POLLHUP)
    if hangup.poll(0):
        return
    os.kill(supervisor, WATCHDOG_SIGNAL)
    os.kill(supervisor, signal.SIGCONT)
    if not hangup.poll(_TIME_TO_ANSWER_THE_WATCHDOG * 1000):
        os.kill(supervisor, signal.SIGKILL)
