"""Finding home paths, private tokens and secrets in text, files and git histories."""

from __future__ import annotations

import contextlib
import enum
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.check.repository import objects

MOST_PER_FILE = 20


class Kind(enum.Enum):
    HOME_PATH = enum.auto()
    PRIVATE_TOKEN = enum.auto()
    SECRET = enum.auto()


@dataclass(frozen=True)
class Leak:
    kind: Kind
    what: str
    """Fit to print: it never holds the secret or the token."""
    line: int


# Each pattern starts with a literal, which the regex engine finds quickly.
_SECRETS = {
    "an Anthropic key": r"sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}",
    "an OpenAI key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{40,})",
    "a GitHub token": r"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{40,})",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an AWS access key": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "a Google API key": r"AIza[\w-]{35}(?![\w+/-])",
    "a Slack token": r"xox[abprs]-\d{6,}-[\w-]{10,}",
    "a Stripe live key": r"sk_live_[A-Za-z0-9]{24,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a Hugging Face token": r"hf_[A-Za-z]{34}\b",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
}
_SECRET_PATTERNS = {what: re.compile(pattern, re.ASCII) for what, pattern in _SECRETS.items()}
_MADE_UP = re.compile(r"(?i)example|fake|dummy|placeholder|invented|redacted|x{8}")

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
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
        text = data.decode(encoding, errors="replace")
        return self.text(text if "\n" in text else text.replace("\r", "\n"))

    def text(self, text: str) -> Iterator[Leak]:
        text = _composed(text)
        for kind, search in (
            (Kind.HOME_PATH, _home_paths),
            (Kind.PRIVATE_TOKEN, self._private),
            (Kind.SECRET, _secrets),
        ):
            for what, found in itertools.islice(search(text), MOST_PER_FILE):
                yield Leak(kind, what, text.count("\n", 0, found.start()) + 1)

    def history(self, folder: Path) -> Iterator[tuple[str, str, Leak]]:
        """With the id and the kind of the object. Commits hold names, and trees hold file names."""
        for name, kind, content in objects(folder):
            yield from ((name, kind, leak) for leak in self.data(content))

    def _private(self, text: str) -> Iterator[tuple[str, re.Match[str]]]:
        for pattern in self._tokens:
            for found in pattern.finditer(text):
                yield f"a private token ({found[0][:1]}{'*' * len(found[0][1:40])})", found


def without_secrets(text: str) -> str:
    """A finding may quote a line, and findings end up in public logs."""
    for _, found in list(_secrets(text)):
        text = text.replace(found[0], f"{found[0][:4]}***")
    return text


def _composed(text: str) -> str:
    """macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


def _home_paths(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for pattern in _HOMES:
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 8) : found.start()]
            if _STARTS_A_PATH.search(before) and found[1].lower().rstrip(".") not in _NOBODY:
                yield "a path in someone's home folder", found


def _secrets(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for what, pattern in _SECRET_PATTERNS.items():
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 2) : found.start()]
            within_a_word = before[-1:].isalnum() and before[:1] != "\\"
            if not within_a_word and not _MADE_UP.search(found[0]):
                yield what, found
