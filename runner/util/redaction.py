"""Keeping credentials out of everything that a run leaves behind."""

import os
import re
import stat
import sys
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

from runner.util.files import data_blocks
from runner.util.trees import plain_files

FRAGMENT = 12
"""A terminal wraps and a pager cuts, so any piece of a credential this long counts as the whole."""

_SHORTEST_SECRET = 8
_PUBLIC_PREFIX = re.compile(
    r"sk-ant-[a-z]+\d\d-|sk-(?:proj|svcacct|admin)-|github_pat_|Bearer |eyJ[\w-]*\.(?=eyJ)"
)
# A fragment, wherever it starts, covers a whole 4-byte word at a multiple of 8. So one look at a
# set for each 8 bytes finds every place worth a closer one, however many secrets there are.
_WORD, _STRIDE = 4, 8
_CHUNK = 1 << 16


class Redactor:
    """Overwrites credentials with as many `*`, which keeps screens and offsets as they were."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._fragments: set[bytes] = set()
        self._whole: set[bytes] = set()
        self._words: set[int] = set()
        self._public: set[bytes] = set()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        for whole in secrets:
            prefix = _PUBLIC_PREFIX.match(whole)
            secret = whole[prefix.end() if prefix else 0 :].encode(errors="replace")
            # A part of an email address, such as a company's name, is no secret.
            is_an_address = re.fullmatch(rb"[^@\s]+@[^@\s]+\.\w+", secret)
            if is_an_address or _SHORTEST_SECRET <= len(secret) < FRAGMENT:
                self._whole.add(secret)
            elif len(secret) >= FRAGMENT:
                self._fragments.update(_pieces(secret, FRAGMENT))
                self._words.update(
                    int.from_bytes(it, sys.byteorder) for it in _pieces(secret, _WORD)
                )

    def spare(self, data: bytes) -> None:
        """Whatever part of a credential is in this is public, and is left alone from now on."""
        self._public.update([data[start:end] for start, end in self._spans(data)])

    def __bool__(self) -> bool:
        return bool(self._fragments or self._whole)

    @property
    def overlap(self) -> int:
        """The most bytes at the end of one piece that may need the next to be recognised."""
        return max([FRAGMENT, *map(len, self._whole)]) - 1

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode(errors="replace")

    def data(self, data: bytes) -> bytes:
        clean = bytearray(data)
        for start, end in self._spans(data):
            clean[start:end] = b"*" * (end - start)
        return bytes(clean)

    def blocks(self, blocks: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, int]]:
        """Where the credentials are, in a file that comes as `data_blocks` gives it."""
        held, held_until = b"", 0
        for offset, block in blocks:
            held = held if held_until == offset else b""
            data, shift = held + block, offset - len(held)
            yield from ((start + shift, end + shift) for start, end in self._spans(data))
            held, held_until = data[-self.overlap :], offset + len(block)

    def file(self, path: str | Path) -> bool:
        """Redact in place, and say if it changed. Only for a file that nothing is writing."""
        if not self or not stat.S_ISREG((status := os.lstat(path)).st_mode):
            return False
        if is_guarded := status.st_mode & 0o600 != 0o600:
            os.chmod(path, status.st_mode | 0o600)
        with open(path, "r+b", buffering=0) as file:
            spans = list(self.blocks(data_blocks(file.fileno(), status)))
            for start, end in spans:
                os.pwrite(file.fileno(), b"*" * (end - start), start)
        if is_guarded:
            os.chmod(path, stat.S_IMODE(status.st_mode))
        if spans:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return bool(spans)

    def tree(self, folder: Path) -> None:
        for path in plain_files(folder) if self else ():
            self.file(path)

    def _spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        for secret in self._whole - self._public:
            yield from ((at, at + len(secret)) for at in _occurrences(data, secret, 0, len(data)))
        for begin in range(0, len(data) if self._words else 0, _CHUNK):
            end = min(begin + _CHUNK, len(data) // _WORD * _WORD)
            for word in self._words.intersection(array("I", data[begin:end])[:: _STRIDE // _WORD]):
                hits = _occurrences(data, word.to_bytes(_WORD, sys.byteorder), begin, end)
                for hit in (hit for hit in hits if hit % _STRIDE == 0):
                    for start in range(max(0, hit + _WORD - FRAGMENT), hit + 1):
                        piece = data[start : start + FRAGMENT]
                        if piece in self._fragments and piece not in self._public:
                            yield start, start + FRAGMENT


def _pieces(secret: bytes, size: int) -> Iterator[bytes]:
    return (secret[at : at + size] for at in range(len(secret) - size + 1))


def _occurrences(data: bytes, wanted: bytes, start: int, end: int) -> Iterator[int]:
    while (found := data.find(wanted, start, end)) >= 0:
        yield found
        start = found + 1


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
        tail = re.search(rb"[!-~\x80-\xff]*\Z", raw[-self._redactor.overlap :])
        cut = len(raw) - (len(tail[0]) if tail else 0)
        self._raw, self._clean = raw[cut:], clean[cut:]
        return clean[:cut]

    def finish(self) -> bytes:
        rest, self._raw, self._clean = self._clean, b"", b""
        return rest
