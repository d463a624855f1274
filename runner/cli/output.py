"""Results go to stdout and everything else to stderr. Losing either never loses a run."""

import os
import sys
from typing import TextIO


def show(text: str) -> None:
    _write(sys.stdout, text)


def say(text: str) -> None:
    _write(sys.stderr, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        stream.flush()
        line = text if text.endswith("\n") else f"{text}\n"
        stream.buffer.write(line.encode(stream.encoding, errors="replace"))
        stream.flush()
    except OSError:
        # Python flushes again at exit, and would then change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
