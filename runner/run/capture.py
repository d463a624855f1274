"""Keeping output of any size in bounded memory and disk: its start, its end, and the cut stated."""

import codecs
import json
import time
from collections.abc import Callable
from pathlib import Path

from runner.util.redaction import RedactedStream, Redactor

KEPT_START = 16 << 20
KEPT_END = 64 << 10

_TAIL_LINES = 20
_TAIL_BYTES = 4000


class Capture:
    def __init__(self, write: Callable[[bytes], object], redactor: Redactor) -> None:
        self.size = 0
        self._write = write
        self._redactor = redactor
        self._stream = RedactedStream(redactor)
        self._end = b""

    @property
    def left_out(self) -> int:
        return max(0, self.size - KEPT_START - KEPT_END)

    def feed(self, data: bytes) -> None:
        if (room := KEPT_START - self.size) > 0:
            self._write(self._stream.feed(data[:room]))
        self.size += len(data)
        self._end = (self._end + data)[-KEPT_END:]

    def finish(self) -> None:
        self._write(self._stream.finish())
        if self.left_out:
            self._write(f"\r\n[cellrun: truncated, {self.left_out:,} bytes left out]\r\n".encode())
        if self.size > KEPT_START:
            self._write(self._redactor.data(self._end)[KEPT_START - self.size :])

    def tail(self) -> str:
        return tail_of(self._redactor.data(self._end))


def tail_of(output: bytes) -> str:
    return "\n".join(output[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:])


class Recording:
    """One terminal over all its lives, as asciicast v2."""

    def __init__(
        self, path: Path, size: tuple[int, int], started: float, redactor: Redactor
    ) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("w", encoding="utf-8")
        self._started = started
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.capture = Capture(self._output, redactor)
        self._line({"version": 2, "width": size[0], "height": size[1], "timestamp": int(started)})

    def mark(self, label: str) -> None:
        self._line([self._now(), "m", label])

    def close(self) -> None:
        with self._file:
            self.capture.finish()

    def _output(self, data: bytes) -> None:
        if text := self._decoder.decode(data):
            self._line([self._now(), "o", text])

    def _now(self) -> float:
        return round(time.time() - self._started, 3)

    def _line(self, value: object) -> None:
        self._file.write(json.dumps(value, ensure_ascii=False) + "\n")
        self._file.flush()
