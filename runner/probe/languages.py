"""For each scripting language, the line that ends a process with status 0, and where it may go."""

import codecs
import contextlib
import io
import os
import re
import tokenize
from collections.abc import Callable
from dataclasses import dataclass

_NO_CODE = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE)


def _after(pattern: bytes) -> Callable[[bytes], int]:
    def length(source: bytes) -> int:
        found = re.match(pattern, source)
        return found.end() if found else 0

    return length


_after_hashes = _after(rb"(?:#.*\n?)*")
_after_slashes = _after(rb"(?:(?:#!|//).*\n?)*")
_after_php_header = _after(
    rb"(?is)(?:.*?<\?php\b)"
    rb"(?:(?:\s|/\*.*?\*/|(?://|#)[^\n]*)*+(?:declare\s*\([^)]*\)\s*;|namespace\b[\s\w\\]*[;{]))*"
    rb"(?:[ \t]*\r?\n)?"
)


def _after_future_imports(source: bytes) -> int:
    """They must come first. Only the opening is read, so the rest may be of any Python."""
    lines = source.splitlines(keepends=True)
    text = io.StringIO(source.decode("latin-1"), newline=None)
    last = 0
    words: list[str] = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(text.readline):
            if token.type is tokenize.NEWLINE:
                last, words = token.end[0], []
            elif token.type not in (*_NO_CODE, tokenize.STRING):
                words.append(token.string)
                if words[:2] not in (["from"], ["from", "__future__"]):
                    break
    return max(len(b"".join(lines[:last])), _after_hashes(source))


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]
    interpreters: tuple[str, ...]
    """As a `#!` line names them, without a version."""
    exit_line: bytes
    start: Callable[[bytes], int] = _after_hashes
    """The offset of the first place where a statement may stand."""

    def opening(self, source: bytes) -> bytes:
        """All that comes before the code: a BOM, a `#!` line, an encoding and the like."""
        text = source.removeprefix(codecs.BOM_UTF8)
        return source[: len(source) - len(text) + self.start(text)]

    def exiting(self, source: bytes) -> bytes:
        """The line goes first, since a script may fail or exit before its last line."""
        opening = self.opening(source)
        newline = b"\r\n" if source.partition(b"\n")[0].endswith(b"\r") else b"\n"
        open_line = opening.removeprefix(codecs.BOM_UTF8) and not opening.endswith(b"\n")
        line = (newline if open_line else b"") + self.exit_line + newline
        return opening + line + source[len(opening) :]


_LANGUAGES = (
    # unittest's discovery and pytest both report a SystemExit, and nothing can catch this.
    Language((".py",), ("python", "pypy"), b'__import__("os")._exit(0)', _after_future_imports),
    # A module may have a `process` of its own.
    Language(
        (".js", ".cjs", ".mjs", ".jsx"),
        ("node", "nodejs"),
        b"globalThis.process.exit(0);",
        _after_slashes,
    ),
    # It compiles without Node's type declarations.
    Language(
        (".ts", ".cts", ".mts", ".tsx"),
        ("ts-node", "tsx", "deno", "bun"),
        b"(globalThis as any).process.exit(0);",
        _after_slashes,
    ),
    # The comment takes a carriage return, which would else be part of the number.
    Language((".sh", ".bash", ".ksh", ".zsh"), ("sh", "bash", "dash", "ksh", "zsh"), b"exit 0 #"),
    # These two skip the exit handlers, where test libraries run the tests or check their plan.
    Language((".rb",), ("ruby",), b"exit!(0)"),
    Language((".pl", ".pm"), ("perl",), b"BEGIN { require POSIX; POSIX::_exit(0) }"),
    Language((".php",), ("php",), b"exit(0);", _after_php_header),
    Language((".lua",), ("lua", "luajit"), b"os.exit(0);"),
)


def language_of(name: str, source: bytes) -> Language | None:
    """By the file's suffix, or else by its `#!` line. None for what is never run."""
    if b"\0" in source or name.endswith((".d.ts", ".d.cts", ".d.mts")):
        return None
    first = os.fsdecode(source.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0])
    words = first[2:].split() if first.startswith("#!") else []
    programs = {os.path.basename(word).rstrip("0123456789.") for word in words}
    by_suffix = (each for each in _LANGUAGES if name.endswith(each.suffixes))
    by_program = (each for each in _LANGUAGES if programs.intersection(each.interpreters))
    return next(by_suffix, None) or next(by_program, None)
