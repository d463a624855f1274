"""Talking to a pty host from a short-lived command."""

from __future__ import annotations

import os
import time

from runner.terminal.registry import RUNNING, Registry, TerminalRecord
from runner.util.errors import UserError
from runner.util.python import own_command
from runner.util.wire import Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.util.wire import Frame, Header

_TIME_TO_START = 30.0
_NO_HOST = (FileNotFoundError, ConnectionError, EOFError)


class NotRunningError(UserError):
    def __init__(self, terminal: str) -> None:
        super().__init__(f'Session "{terminal}" is not running.')


def open_request(registry: Registry, header: Header, payload: bytes = b"") -> tuple[Wire, Frame]:
    """Ask about a running terminal, and keep the connection for what follows the reply."""
    try:
        return _exchange(registry, header, payload)
    except _NO_HOST:
        raise NotRunningError(header["id"]) from None


def request(registry: Registry, header: Header, payload: bytes = b"") -> Frame:
    wire, reply = open_request(registry, header, payload)
    wire.close()
    return reply


def open_with_host(registry: Registry, header: Header) -> tuple[Wire, Frame]:
    """`open_request`, starting a host if need be. Of two that start, one leaves."""
    os.makedirs(registry.root, exist_ok=True)
    deadline = time.monotonic() + _TIME_TO_START
    started = None
    while time.monotonic() < deadline:
        try:
            return _exchange(registry, header, b"")
        except _NO_HOST:
            if started is None or os.waitpid(started, os.WNOHANG)[0]:
                started = _start_host(registry)
            time.sleep(0.01)
    raise UserError(f"The pty host for {registry.root} did not start.")


def peek(registry: Registry, record: TerminalRecord, *, plain: bool, full: bool) -> str:
    """The screen, or for a dead terminal the lines that were saved."""
    if record.status == RUNNING:
        header = {"op": "peek", "id": record.id, "plain": plain, "full": full}
        try:
            return request(registry, header)[1].decode()
        except NotRunningError:
            pass
    return registry.last_screen(record.id)


def _exchange(registry: Registry, header: Header, payload: bytes) -> tuple[Wire, Frame]:
    wire = Wire.connect(registry.socket)
    wire.send(header, payload)
    reply = wire.receive()
    if reply[0].get("not_running"):
        raise NotRunningError(header["id"])
    if "error" in reply[0]:
        raise UserError(reply[0]["error"])
    return wire, reply


def _start_host(registry: Registry) -> int:
    from runner.sandbox.spawn import spawn_apart

    argv = own_command("runner.terminal.daemon", registry.root)
    with open(os.devnull, "r+b") as null:
        return spawn_apart(argv, os.environ, "/", [null.fileno()] * 3)
