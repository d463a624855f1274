"""Where a request runs: in this process, or in a worker of its own."""

import collections
import contextlib
import socket
import subprocess
import threading
from collections.abc import Iterator
from typing import Any, Protocol, Self

from runner.evidence.events import Observer, event_of
from runner.evidence.receipt import Receipt
from runner.run.request import Order
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.bell import Bell, readable
from runner.util.errors import UserError
from runner.util.python import own_command
from runner.util.wire import Wire


class WorkerLostError(Exception):
    """The worker died before it gave a result."""

    def __init__(self, text: str = "", usd: float | None = 0.0) -> None:
        super().__init__(text)
        self.usd = usd


class NotBegunError(UserError):
    """A cluster's worker did not take the run. Nothing was spent, and another worker may."""

    def __init__(self) -> None:
        super().__init__("its worker did not take it")


class Instructions(Bell):
    """What is to be passed on to a run under way: `{"budget": usd}` or `{"signal": number}`.

    After `{"more_within": seconds}`, the run stops itself if it hears nothing for that long.
    """

    def __init__(self) -> None:
        super().__init__()
        self._waiting: collections.deque[dict[str, Any]] = collections.deque()

    def give(self, **instruction: Any) -> None:
        self._waiting.append(instruction)
        self.ring()

    def take(self) -> Iterator[dict[str, Any]]:
        self.silence()
        while self._waiting:
            yield self._waiting.popleft()


class Executor(Protocol):
    def run(self, order: Order, observer: Observer, instructions: Instructions) -> Receipt:
        """Raises a `UserError` for a run that was refused before anything was spent."""


class ThisProcess:
    """For a single run. It needs the main thread, and its watchdog may end this process."""

    def __init__(self, interrupts: Interrupts) -> None:
        self._interrupts = interrupts

    def run(self, order: Order, observer: Observer, instructions: Instructions) -> Receipt:
        from runner.run.worker import perform

        return perform(order, self._interrupts, observer)


class Workers:
    """A new process for each run. Any thread may call `run`, and several at once.

    Workers have a session of their own, so they get only the signals that `interrupts` passes on.
    """

    def __init__(self, interrupts: Interrupts | None = None) -> None:
        self._interrupts = interrupts
        self._starting = threading.Lock()
        self._parent: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._parent:
            process, control = self._parent
            control.close()
            process.wait()

    def run(
        self, order: Order, observer: Observer, instructions: Instructions | None = None
    ) -> Receipt:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, contextlib.suppress(ConnectionError):
                socket.send_fds(self._control(), [b"w"], [theirs.fileno()])
            for news in self._converse(Wire(ours), order, instructions):
                match news:
                    case {"receipt": receipt}:
                        return codec.decode(Receipt, receipt)
                    case {"refused": text}:
                        raise UserError(text)
                    case {"failed": text}:
                        raise OSError(text)
                observer(event_of(news))
        raise WorkerLostError

    def _converse(
        self, wire: Wire, order: Order, instructions: Instructions | None
    ) -> Iterator[dict[str, Any]]:
        interrupts = self._interrupts
        with contextlib.suppress(EOFError, ConnectionError):
            wire.send(codec.encode(order))
            while True:
                has_news = bool(wire.buffer) or wire.socket in readable(
                    wire.socket, interrupts, instructions
                )
                told = list(instructions.take()) if instructions else []
                if interrupts and interrupts.received:
                    told, interrupts = [*told, {"signal": int(interrupts.received)}], None
                with contextlib.suppress(ConnectionError):
                    for instruction in told:
                        wire.send(instruction)
                if has_news:
                    yield wire.receive()[0]

    def _control(self) -> socket.socket:
        """The socket of the process that forks the workers."""
        with self._starting:
            if self._parent is None or self._parent[0].poll() is not None:
                self.__exit__()
                ours, theirs = socket.socketpair()
                with theirs:
                    argv = own_command("runner.run.worker")
                    process = subprocess.Popen(
                        argv,
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        start_new_session=True,
                    )
                self._parent = (process, ours)
            return self._parent[1]
