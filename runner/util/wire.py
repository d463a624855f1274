"""Frames on a Unix socket: two lengths, a JSON header, and raw bytes.

This is the blocking side, for short-lived commands. `channel` is the async side.
"""

from __future__ import annotations

import _socket
import os

from runner.util import quickjson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Header = dict[str, Any]
    Frame = tuple[Header, bytes]

LARGEST_FRAME = 64 << 20
_LONGEST_ADDRESS = 100


def pack(header: Header, payload: bytes = b"") -> bytes:
    head = quickjson.dumps(header).encode()
    return len(head).to_bytes(4) + len(payload).to_bytes(4) + head + payload


def unpack(buffer: bytearray) -> Frame | None:
    """Take the first frame off `buffer`, if it is all there."""
    if len(buffer) < 8:
        return None
    split = 8 + int.from_bytes(buffer[:4])
    end = split + int.from_bytes(buffer[4:8])
    if end > LARGEST_FRAME:
        raise ValueError(f"a frame of {end:,} bytes is over the limit of {LARGEST_FRAME:,}")
    if len(buffer) < end:
        return None
    header, payload = quickjson.loads(bytes(buffer[8:split])), bytes(buffer[split:end])
    if not isinstance(header, dict):
        raise ValueError("a frame's header is not an object")
    del buffer[:end]
    return header, payload


def at_address(path: str, use: Callable[[str], None]) -> None:
    """Bind or connect to `path`, from inside its folder if it is too long for a socket address."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        use(path)
        return
    here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(os.path.dirname(path))
        use(os.path.basename(path))
    finally:
        os.fchdir(here)
        os.close(here)


class Wire:
    def __init__(self, socket: _socket.socket) -> None:
        self.socket = socket
        self.buffer = bytearray()

    @classmethod
    def connect(cls, path: str) -> Wire:
        socket = _socket.socket(_socket.AF_UNIX)
        try:
            at_address(path, socket.connect)
        except OSError:
            socket.close()
            raise
        return cls(socket)

    def send(self, header: Header, payload: bytes = b"") -> None:
        self.socket.sendall(pack(header, payload))

    def receive(self) -> Frame:
        """The next frame. Raises EOFError once the other side has closed."""
        while (frame := unpack(self.buffer)) is None:
            if not (data := self.socket.recv(1 << 16)):
                raise EOFError
            self.buffer += data
        return frame

    def close(self) -> None:
        self.socket.close()
