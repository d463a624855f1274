"""Reading shell scripts without running them."""

from __future__ import annotations

import codecs
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter

SHELLS = ("sh", "bash", "dash", "zsh")
BUILTINS = frozenset(
    {
        *("alias", "bg", "bind", "break", "builtin", "caller", "cd", "compgen", "complete"),
        *("continue", "coproc", "declare", "dirs", "disown", "echo", "enable", "eval", "exit"),
        *("export", "false", "fg", "getopts", "hash", "help", "history", "jobs", "kill", "let"),
        *("local", "mapfile", "popd", "printf", "pushd", "pwd", "read", "readarray", "readonly"),
        *("return", "set", "shift", "shopt", "source", "test", "times", "trap", "true", "type"),
        *("typeset", "ulimit", "umask", "unalias", "unset", "wait"),
    }
)
MISREAD = (
    "bash would misread this script's CRLF line ends or byte order mark",
    "save it as plain UTF-8 with LF line ends",
)

# Programs that run the rest of their command line, with those of their options that take a value.
_WRAPPERS = {
    "exec": ("-a",),
    "command": (),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "nice": ("-n",),
    "nohup": (),
    "setsid": (),
    "stdbuf": ("-i", "-o", "-e"),
    "time": (),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
    "xargs": ("-I", "-n", "-P", "-d"),
}
_DEEPEST_INLINE_SCRIPT = 8
_ALWAYS_RUN = (
    *("program", "pipeline", "redirected_statement", "negated_command", "command_substitution"),
    *("variable_assignment", "string"),
)
_WRITING = (">", ">>", ">|", "&>", "&>>")


@dataclass(frozen=True)
class ShellCall:
    """A program and its arguments, unquoted. Expansions stay as they were written."""

    words: tuple[str, ...]
    line: int
    wrapped: bool = False
    """It is behind `exec`, `command` or the like, and so cannot mean a function."""
    certain: bool = False
    """It is in no branch, loop or function, and nothing stands ready in case it fails."""

    @property
    def program(self) -> str:
        return PurePath(self.words[0]).name

    @property
    def script(self) -> str | None:
        """The file that this call runs, if it names one."""
        if self.program in (*SHELLS, "python", "python3", "node", "perl", "source") or (
            self.words[0] == "."
        ):
            rest = self.words[1:]
            while rest and rest[0].startswith("-"):
                if self.program not in SHELLS or "c" in rest[0] or "s" in rest[0]:
                    return None
                rest = rest[2:] if rest[0].endswith("o") else rest[1:]
            return rest[0] if rest else None
        return self.words[0] if "/" in self.words[0] else None


@functools.lru_cache(maxsize=1024)
def calls(script: str, _depth: int = 0) -> tuple[ShellCall, ...]:
    """Every simple command, in source order, seen through `exec`, `env`, `sh -c` and the like."""
    found: list[ShellCall] = []
    for _, call in commands(script):
        found.append(call)
        if (inline := _inline_script(call)) and _depth < _DEEPEST_INLINE_SCRIPT:
            inner = calls(inline, _depth + 1)
            found += [ShellCall(each.words, call.line + each.line - 1, True) for each in inner]
    return tuple(found)


def commands(script: str) -> Iterator[tuple[tree_sitter.Node, ShellCall]]:
    """Each simple command of the script itself, with its place in the syntax tree."""
    for node in _walk(script):
        if node.type == "command" and (words := _unwrapped(written := words_of(node))):
            line, wrapped = node.start_point[0] + 1, len(words) < len(written)
            yield node, ShellCall(words, line, wrapped, _is_certain(node))


def calls_and_writes(script: str, _depth: int = 0) -> Iterator[ShellCall | str]:
    """Each call, and the file of each redirection that writes, in source order."""
    for node in _walk(script):
        if node.type == "command" and (words := _unwrapped(words_of(node))):
            yield (call := ShellCall(words, node.start_point[0] + 1))
            if (inline := _inline_script(call)) and _depth < _DEEPEST_INLINE_SCRIPT:
                yield from calls_and_writes(inline, _depth + 1)
        elif node.type == "file_redirect" and any(it.type in _WRITING for it in node.children):
            yield from map(unquoted, node.children_by_field_name("destination")[:1])


def parses(script: str) -> bool:
    return not next(_walk(script)).has_error


def looked_for(script: str) -> set[str]:
    """The programs whose presence a script tests."""
    return set(
        re.findall(r"(?:command -[vV]|which|type|hash)\s+(?:-\w\s+)?['\"]?([\w.+-]+)", script)
    )


def is_misread(script: bytes) -> bool:
    """One line is enough: `test -e x` with a carriage return looks for another file."""
    return b"\r\n" in script or script.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))


def functions(script: str) -> set[str]:
    """The names of the functions that a script defines."""
    definitions = (node for node in _walk(script) if node.type == "function_definition")
    return {text_of(name) for node in definitions if (name := node.child_by_field_name("name"))}


@functools.cache
def _parser() -> tree_sitter.Parser:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


def _walk(script: str) -> Iterator[tree_sitter.Node]:
    pending = [_parser().parse(script.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def _is_certain(node: tree_sitter.Node) -> bool:
    while parent := node.parent:
        is_a_test = parent.type == "if_statement" and node == parent.named_child(0)
        if not (is_a_test or parent.type in _ALWAYS_RUN):
            break
        node = parent
    return node.parent is None and not node.has_error


def words_of(command: tree_sitter.Node) -> list[str]:
    parts = command.children_by_field_name("name") + command.children_by_field_name("argument")
    return [unquoted(part) for part in parts]


def unquoted(node: tree_sitter.Node) -> str:
    text = text_of(node)
    match node.type:
        case "command_name" | "concatenation":
            return "".join(unquoted(child) for child in node.children)
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string":
            return text[2:-1]
        case "string":
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1])
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
        case _:
            return text


def text_of(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unwrapped(words: list[str]) -> tuple[str, ...]:
    while words and (wrapper := PurePath(words[0]).name) in _WRAPPERS:
        words = words[1:]
        if wrapper == "command" and words[:1] in (["-v"], ["-V"]):
            return ()
        while words and (words[0].startswith("-") or (wrapper == "env" and "=" in words[0])):
            words = words[2:] if words[0] in _WRAPPERS[wrapper] else words[1:]
        if wrapper == "timeout":
            words = words[1:]
    return tuple(words)


def _inline_script(call: ShellCall) -> str | None:
    if call.program in SHELLS:
        for flag, value in zip(call.words[1:], call.words[2:], strict=False):
            if re.fullmatch(r"-[a-z]*c[a-z]*", flag):
                return value
    return None
