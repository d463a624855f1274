"""Showing a terminal in the caller's own, and typing into it."""

import contextlib
import os
import select
import signal
import termios
import tty
from collections.abc import Callable, Iterator

from runner.terminal.client import open_request
from runner.terminal.registry import Registry
from runner.util.wire import Wire, unpack

DETACH = b"\x1c"  # Ctrl+\
_INTERRUPT = b"\x03"
_RESET_MODES = b"\x1b[0m\x1b[?25h\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[<u"


def attach(
    registry: Registry,
    terminal: str,
    *,
    read_only: bool = False,
    shown: Callable[[bytes], bytes] = bytes,
) -> int | None:
    """Relay until the command ends, giving its exit code, or until the user detaches.

    All output passes through `shown`.
    """
    request = {"op": "attach", "id": terminal, "read_only": read_only}
    wire, (_, screen) = open_request(registry, request)
    return follow(wire, screen, read_only=read_only, shown=shown)


def follow(
    wire: Wire, screen: bytes, *, read_only: bool = False, shown: Callable[[bytes], bytes] = bytes
) -> int | None:
    """`attach`, for a connection that the host has already attached."""
    with contextlib.closing(wire), _raw_input(), _resizes() as resized:
        _write(shown(screen))
        with contextlib.suppress(ConnectionError):
            _send_size(wire)
        return _relay(wire, resized, DETACH + _INTERRUPT if read_only else DETACH, shown)


def _relay(wire: Wire, resized: int, leaving: bytes, shown: Callable[[bytes], bytes]) -> int | None:
    host = wire.socket.fileno()
    sources = [host, resized, *([0] if _is_open(0) else [])]
    while True:
        while frame := unpack(wire.buffer):
            if "exit" in frame[0]:
                return int(frame[0]["exit"])
            _write(shown(frame[1]))
        ready = select.select(sources, [], [])[0]
        if host in ready:
            if not (data := _read(host)):
                return None
            wire.buffer += data
        # If the command has just ended, its exit code is still there to be read.
        with contextlib.suppress(ConnectionError):
            if resized in ready:
                _read(resized)
                _send_size(wire)
            if 0 in ready:
                if not (keys := _read(0)):
                    sources.remove(0)
                    continue
                end = next((at for at, byte in enumerate(keys) if byte in leaving), None)
                if keys[:end]:
                    wire.send({}, keys[:end])
                if end is not None:
                    return None


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except OSError:
        return b""


def _is_open(descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def _send_size(wire: Wire) -> None:
    if os.isatty(0) and os.isatty(1):
        wire.send({"size": list(os.get_terminal_size(1))})


@contextlib.contextmanager
def _raw_input() -> Iterator[None]:
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    # TCSANOW keeps what was typed before the attach.
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error, OSError):
            termios.tcsetattr(0, termios.TCSANOW, before)
            _write(_RESET_MODES)


@contextlib.contextmanager
def _resizes() -> Iterator[int]:
    reading, writing = os.pipe()
    previous = signal.signal(signal.SIGWINCH, lambda *_: os.write(writing, b"!"))
    try:
        yield reading
    finally:
        signal.signal(signal.SIGWINCH, previous)
        os.close(reading)
        os.close(writing)
