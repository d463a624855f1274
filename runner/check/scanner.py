"""Finding home paths, private tokens and secrets in text, files and git histories."""

import contextlib
import enum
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
    is_sure: bool = True
    """False for what looks like an example, and still may be real."""


_HOMES = [re.compile(rf"/{top}/(\w[\w.-]*)") for top in ("home", "Users")]
_HOMES.append(re.compile(r":\\{1,2}Users\\{1,2}(\w[\w.-]*)"))
_STARTS_A_PATH = re.compile(
    r"""(?:^|[^\w.$})/~*"'-]|(?<![\w})])["']|\\[nt]|//|\s-[A-Z]|:-|/var|/export|/mnt/[a-z]|\b[A-Z])$"""
)
_STOCK_NAMES = (
    *("you", "me", "name", "someone", "somebody", "anyone", "nobody", "anonymous", "person"),
    *("runner", "runneradmin", "node", "ubuntu", "vscode", "codespace", "linuxbrew", "jovyan"),
    *("vagrant", "circleci", "jenkins", "gitpod", "nonroot", "docker", "git", "pi", "site"),
    *("shared", "public", "default", "all", "guest", "admin", "administrator", "agent", "app"),
    *("dev", "developer", "deploy", "demo", "sandbox", "project", "projects", "workspace"),
    *("foo", "bar", "baz", "index", "myself", "data", "dashboard", "oracle"),
    *("vsts", "logfiles", "azureuser", "adminuser", "pptruser"),
)
_NOBODY = re.compile(
    "|".join(
        (
            *_STOCK_NAMES,
            r"(?:example|sample|fake|dummy|your(?=[-_.]|$|name|user|login|account|home|self))[\w.-]*",
            r"test(?:er|ing|[-_.][\w.-]*)?\d*",
            r"(?:\w+[-_.]|my|some|other|test|app|dev|new|the|sandbox)?user(?:[-_.]?name|[-_]?\w)?",
            r"my[-_.]?(?:name|login|account|app|project)",
            r"(?:j|john|jane)[-_.]?(?:doe|smith)",
            r"[a-z]|x+",
            r"\d+|[0-9a-f]{8}-[0-9a-f-]*|[\w-]+\.(?:html?|[jt]sx?|vue|php|md)",  # A web route.
        )
    )
)
_LONGEST_NAME = 64
_AS_AN_EXAMPLE = re.compile(
    r"(?i)(?:\be\.g\.|\bexample\b(?![./-])|\bfor instance\b|\bsuch as\b)[^\n]*\Z"
)
_MADE_UP_FOLDER = re.compile(r"(?i) Doe\b|[\w./\\-]{0,60}[/\\](?:my|your)[-_]?(?:app|project|repo)")
_TYPED_BY_HAND = re.compile(r"(?i)abcdefgh|abc123|1234567890|0123456789|0{10}")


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
            counts = {True: 0, False: 0}  # Examples must not use up the room for real leaks.
            for what, found in search(text):
                counts[is_sure := not _looks_made_up(kind, found)] += 1
                if counts[is_sure] <= MOST_PER_FILE:
                    yield Leak(kind, what, line_at(text, found.start()), is_sure)
                if counts[True] == MOST_PER_FILE:
                    break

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


def _looks_made_up(kind: LeakKind, found: re.Match[str]) -> bool:
    if kind is LeakKind.HOME_PATH:
        before = found.string[max(0, found.start() - 60) : found.start()]
        return bool(
            _AS_AN_EXAMPLE.search(before) or _MADE_UP_FOLDER.match(found.string, found.end())
        )
    return kind is LeakKind.SECRET and bool(_TYPED_BY_HAND.search(found[0]))


def _home_paths(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for pattern in _HOMES:
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 8) : found.start()]
            name = found[1][:_LONGEST_NAME].lower().rstrip(".")
            if _STARTS_A_PATH.search(before) and not _NOBODY.fullmatch(name):
                yield "a path in someone's home folder", found
