"""Finding home paths, private tokens and secrets in text, files and git histories."""

import contextlib
import enum
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.check.history import objects
from runner.util.key_shapes import find_keys
from runner.util.text import decode, line_at

MOST_PER_FILE = 20


class LeakKind(enum.Enum):
    HOME_PATH = enum.auto()
    PRIVATE_TOKEN = enum.auto()
    SECRET = enum.auto()


@dataclass(frozen=True)
class Leak:
    kind: LeakKind
    what: str
    """Fit to print: it never holds the secret or the token."""
    line: int


_HOMES = [re.compile(rf"/{top}/(\w[\w.-]*)") for top in ("home", "Users")]
_HOMES.append(re.compile(r":\\{1,2}Users\\{1,2}(\w[\w.-]*)"))
_STARTS_A_PATH = re.compile(
    r"""(?:^|[^\w.$})/~*"'-]|(?<![\w})])["']|\\[nt]|//|\s-[A-Z]|:-|/var|/export|/mnt/[a-z]|\b[A-Z])$"""
)
_NOBODY = (
    *("user", "username", "you", "me", "name", "example", "someone", "runner", "node", "ubuntu"),
    *("vscode", "linuxbrew", "shared", "public", "default", "agent", "app"),
)


class Scanner:
    def __init__(self, tokens: Sequence[str], expressions: Sequence[str] = ()) -> None:
        self._tokens = [re.compile(re.escape(_composed(token)), re.IGNORECASE) for token in tokens]
        for expression in expressions:
            with contextlib.suppress(re.error, OverflowError, RecursionError):
                if not (pattern := re.compile(expression, re.IGNORECASE)).search(""):
                    self._tokens.append(pattern)

    def data(self, data: bytes) -> Iterator[Leak]:
        text = decode(data)
        return self.text(text if "\n" in text else text.replace("\r", "\n"))

    def text(self, text: str) -> Iterator[Leak]:
        text = _composed(text)
        searches = (_home_paths, self._private, find_keys)
        for kind, search in zip(LeakKind, searches, strict=True):
            for what, found in itertools.islice(search(text), MOST_PER_FILE):
                yield Leak(kind, what, line_at(text, found.start()))

    def history(self, folder: Path) -> Iterator[tuple[str, str, Leak]]:
        """With the id and the kind of the object. Commits hold names, and trees hold file names."""
        for name, kind, content in objects(folder):
            yield from ((name, kind, leak) for leak in self.data(content))

    def _private(self, text: str) -> Iterator[tuple[str, re.Match[str]]]:
        for pattern in self._tokens:
            for found in pattern.finditer(text):
                yield f"a private token ({found[0][:1]}{'*' * len(found[0][1:40])})", found


def _composed(text: str) -> str:
    """macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


def _home_paths(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for pattern in _HOMES:
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 8) : found.start()]
            if _STARTS_A_PATH.search(before) and found[1].lower().rstrip(".") not in _NOBODY:
                yield "a path in someone's home folder", found
