"""Keeping credentials out of everything that a run leaves behind."""

import mmap
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from runner.util.trees import files_below

FRAGMENT = 12
"""A terminal wraps and a pager cuts, so any piece of a credential this long counts as the whole."""

_SHORTEST_SECRET = 8
# Cut into blocks this long, a secret has a whole one in each fragment, and `find` is quick.
_ANCHOR = FRAGMENT // 2


class Redactor:
    """Overwrites credentials with as many `*`, which keeps screens and offsets as they were."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._fragments: set[bytes] = set()
        self._sizes: set[int] = set()
        self._anchors: set[bytes] = set()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        for secret in (each.encode() for each in secrets if len(each) >= _SHORTEST_SECRET):
            size = min(FRAGMENT, len(secret))
            self._sizes.add(size)
            self._fragments.update(secret[at : at + size] for at in range(len(secret) - size + 1))
            starts = range(0, len(secret) - _ANCHOR + 1, _ANCHOR)
            self._anchors.update(secret[at : at + _ANCHOR] for at in starts)

    def __bool__(self) -> bool:
        return bool(self._fragments)

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode(errors="replace")

    def data(self, data: bytes) -> bytes:
        clean = bytearray(data)
        self._blank(clean)
        return bytes(clean)

    def file(self, path: Path) -> None:
        """Redact in place. Only for a file that nothing is writing any more."""
        status = path.lstat()
        if not self or not stat.S_ISREG(status.st_mode) or not status.st_size:
            return
        path.chmod(status.st_mode | 0o600)
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            self._blank(content)
        path.chmod(stat.S_IMODE(status.st_mode))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def tree(self, folder: Path) -> None:
        for path in files_below(folder) if self else ():
            self.file(path)

    def _blank(self, content: bytearray | mmap.mmap) -> None:
        found = {
            (start, size)
            for hit in self._hits(content)
            for size in self._sizes
            for start in range(max(0, hit + _ANCHOR - size), hit + 1)
            if len(piece := bytes(content[start : start + size])) == size
            and piece in self._fragments
        }
        for start, size in found:
            content[start : start + size] = b"*" * size

    def _hits(self, content: bytearray | mmap.mmap) -> Iterator[int]:
        for anchor in self._anchors:
            at = -1
            while (at := content.find(anchor, at + 1)) >= 0:
                yield at


class RedactedStream:
    """Redacts output that arrives in pieces, holding back what could begin a credential."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._raw = self._clean = b""

    def feed(self, data: bytes) -> bytes:
        if not self._redactor:
            return data
        raw = self._raw + data
        fresh = self._redactor.data(raw)
        # A held byte stays blanked if either look found it to be part of a credential.
        pairs = zip(self._clean, fresh, strict=False)
        held = bytes(old if old == ord("*") else new for old, new in pairs)
        clean = held + fresh[len(held) :]
        tail = re.search(rb"[!-~]*\Z", raw[1 - FRAGMENT :])
        cut = len(raw) - (len(tail[0]) if tail else 0)
        self._raw, self._clean = raw[cut:], clean[cut:]
        return clean[:cut]

    def finish(self) -> bytes:
        rest, self._raw, self._clean = self._clean, b"", b""
        return rest
