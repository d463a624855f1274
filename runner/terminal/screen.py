"""What a terminal shows, by Ghostty's emulator."""

import re
from typing import Any

SCROLLBACK_LINES = 10_000

_SCROLLBACK_BYTES = 32 << 20
_LARGEST_BACKLOG = 64 << 10
_QUERY = re.compile(rb"\x1b\[(?:[>=]?0?c|\??[56]n)")
# The emulator starts styled text by setting all 256 colours, which would be the viewer's own.
_PALETTE = re.compile(r"\x1b\](?:4|10|11);[^\x1b\x07]*(?:\x1b\\|\x07)")
_NOT_PLAIN = re.compile(rb"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|(?<!\r)\n")


class Screen:
    """The emulator is slow to load, so output waits in a backlog until something needs it."""

    def __init__(self, columns: int, rows: int) -> None:
        self._size = (columns, rows)
        self._backlog = bytearray()
        self._replies = bytearray()
        self._loaded: Any = None

    def feed(self, data: bytes) -> bytes:
        """Take output, and return the terminal's answers to any queries in it."""
        can_wait = self._loaded is None and len(self._backlog) < _LARGEST_BACKLOG
        if can_wait and not _QUERY.search(data):
            self._backlog += data
            return b""
        self._emulator().feed(data)
        replies = bytes(self._replies)
        self._replies.clear()
        return replies

    def resize(self, columns: int, rows: int) -> None:
        self._emulator().resize(columns, rows)

    def text(self, *, full: bool = False) -> str:
        """The visible rows, or with `full` the scrollback too, its wrapped lines joined."""
        if full and self._loaded is None and not _NOT_PLAIN.search(self._backlog):
            lines = self._backlog.decode(errors="replace").split("\r\n")[-SCROLLBACK_LINES:]
            return "\n".join(line.rstrip(" ") for line in lines).rstrip("\n")
        emulator = self._emulator()
        text: str = emulator.contents() if full else emulator.text()
        return text.rstrip("\n")

    def styled(self, *, full: bool = False) -> str:
        """Like `text`, with colours."""
        from pyghostty import lib
        from pyghostty.core import init_sized, read_buf

        emulator = self._emulator()
        columns, rows = emulator.size
        selection = init_sized("GhosttySelection")
        selection.start = emulator.ref(0, 0, "screen" if full else "active")[0]
        selection.end = emulator.ref(columns - 1, rows - 1)[0]
        options = init_sized("GhosttyTerminalSelectionFormatOptions")
        options.emit, options.trim = lib.GHOSTTY_FORMATTER_FORMAT_VT, True
        options.selection = selection
        text: str = read_buf(
            lambda *out: lib.ghostty_terminal_selection_format_buf(emulator._t[0], options[0], *out)
        )
        return _PALETTE.sub("", text).replace("\r\n", "\n").rstrip("\n")

    def repaint(self) -> bytes:
        """What makes another terminal show this one."""
        column, row = self._emulator().cursor
        rows = self.styled().replace("\n", "\r\n")
        paste = "\x1b[?2004h" if self._emulator().mode(2004) else ""
        return f"\x1b[H\x1b[2J{rows}\x1b[0m\x1b[{row + 1};{column + 1}H{paste}".encode()

    def _emulator(self) -> Any:
        if self._loaded is None:
            from pyghostty import Terminal, ffi, lib

            self._loaded = Terminal(*self._size, scrollback=SCROLLBACK_LINES)
            # The default byte limit would hold the scrollback to some 600 lines.
            limit = ffi.new("size_t*", _SCROLLBACK_BYTES)
            option = lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES
            lib.ghostty_terminal_set(self._loaded._t[0], option, limit)
            self._loaded.feed(bytes(self._backlog))
            self._backlog.clear()
            self._loaded.on_reply(self._replies.extend)
        return self._loaded
