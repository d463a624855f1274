"""Async frames (see `wire`) and async reads and writes on plain descriptors."""

import contextlib
import errno
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import anyio

from runner.util import wire

Header = dict[str, Any]
Frame = tuple[Header, bytes]


async def read_some(descriptor: int) -> bytes:
    """The next bytes from a non-blocking descriptor, or none at its end."""
    while True:
        await anyio.wait_readable(descriptor)
        try:
            return os.read(descriptor, 1 << 16)
        except BlockingIOError:
            continue
        except OSError as error:
            # A pty ends with EIO, and a socket whose peer died unread with ECONNRESET.
            if error.errno in (errno.EIO, errno.ECONNRESET):
                return b""
            raise


async def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            await anyio.wait_writable(descriptor)


class Channel:
    """One end of a connection. Any number of tasks may send; one receives."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self._incoming = bytearray()
        self._outgoing = bytearray()
        self._sending = anyio.Lock(fast_acquire=True)

    async def send(self, header: Header, payload: bytes = b"") -> None:
        """Raises OSError once the other side has closed. Cancelling it never tears a frame."""
        self._outgoing += wire.pack(header, payload)
        async with self._sending:
            while self._outgoing:
                try:
                    del self._outgoing[: self.socket.send(self._outgoing)]
                except BlockingIOError:
                    await anyio.wait_writable(self.socket)

    async def receive(self) -> Frame | None:
        """The next frame, or None once the other side has closed."""
        while (frame := wire.unpack(self._incoming)) is None:
            if not (data := await read_some(self.socket.fileno())):
                return None
            self._incoming += data
        return frame

    def finish_sending(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.socket.close()


def listen(path: str) -> socket.socket:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    wire.at_address(path, listener.bind)
    os.chmod(path, 0o600)
    listener.listen(256)
    listener.setblocking(False)
    return listener


async def serve(listener: socket.socket, handle: Callable[[Channel], Awaitable[None]]) -> NoReturn:
    """Handle each connection in a task. A client that hangs up or talks nonsense is dropped."""

    async def handle_and_close(channel: Channel) -> None:
        with contextlib.closing(channel), contextlib.suppress(ConnectionError, ValueError):
            await handle(channel)

    async with anyio.create_task_group() as clients:
        while True:
            await anyio.wait_readable(listener)
            with contextlib.suppress(BlockingIOError, ConnectionError):
                clients.start_soon(handle_and_close, Channel(listener.accept()[0]))
    raise AssertionError("unreachable")
