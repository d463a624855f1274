"""Reading a judge's output for the faults that lie in the cell, and not in the team's work.

The team's own scripts print the same kinds of message. So a message counts only if the judge's
scripts bear it out.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.cell.scan import Script
from runner.spec import shell

_BAD_SCRIPT = re.compile(
    r"(?m)^(\S.*?): (?:-c: )?(?:line )?\d+: (?:[Ss]yntax error|unexpected EOF)"
)
_UNSET = re.compile(
    r"(?m)^(\S.*?): (?:line )?\d+: ([A-Za-z_]\w*): (?:unbound var|parameter not set)"
)
_BAD_FILE = re.compile(
    r"(?m)^(?P<by>[^:\n]+): (?:(?:line )?\d+: )?(?:\.: )?(?:can(?:not|'t) \w+ (?:file )?)?"
    r"'?(?P<file>[^:\n]+?)'?: (?:\[Errno \d+\] )?"
    r"(?:No such file|not found|Permission denied|Read-only file system)"
)
_OWN_FOLDER = re.compile(r"\$(?:SPEC_DIR|\{SPEC_DIR\}|\(dirname [^)]*(?:\$0|BASH_SOURCE)[^)]*\))")
_ONLY_LOOK = ("ls", "stat", "rm", "find")


def unusable_file(
    output: str, scripts: Sequence[Script], folders: Sequence[Path], *, passed: bool
) -> str | None:
    """`folders` are the cell's, as a judge may see it. A judge that passed may have coped."""
    for found in _BAD_FILE.finditer(output):
        by, file = os.path.basename(found["by"]), found["file"]
        fallback = rf"{re.escape(os.path.basename(file))}.*\|\|"
        if passed and (by in _ONLY_LOOK or any(re.search(fallback, it.text) for it in scripts)):
            continue
        if _is_in_the_cell(file, scripts, folders) or _is_named_from_the_cell(file, by, scripts):
            return f"it cannot use its own file {file}"
    return None


def bad_syntax(output: str, scripts: Sequence[Script]) -> str | None:
    for file in _BAD_SCRIPT.findall(output):
        for script in _scripts_called(file, scripts):
            if file.endswith(_short_name(script)) or not shell.parses(script.text):
                return f"the shell cannot parse {'its command' if _is_inline(script) else file}"
    return None


def unset_variable(output: str, scripts: Sequence[Script]) -> str | None:
    """One that the judge uses and nowhere sets."""
    text = "\n".join(script.text for script in scripts)
    for file, name in _UNSET.findall(output):
        is_only_read = name in text and not re.search(rf"(?<![${{\w]){name}\b", text)
        if is_only_read and any(_scripts_called(file, scripts)):
            return f"it uses ${name}, which nothing sets"
    return None


def _is_in_the_cell(file: str, scripts: Sequence[Script], folders: Sequence[Path]) -> bool:
    """The team's code may run from the cell's folder too, or may have chosen the name."""
    tops = (top for folder in folders for top in (f"{folder}/", f"{folder.parent}/_"))
    parent, name = os.path.split(file)
    beside_a_judge = re.fullmatch(r"judges|_.*", os.path.basename(parent))
    is_mentioned = any(name in script.text for script in scripts)
    return file.startswith(tuple(tops)) and bool(beside_a_judge or is_mentioned)


def _is_named_from_the_cell(file: str, by: str, scripts: Sequence[Script]) -> bool:
    """Whether it is a relative path that the judge gave while it was still in its own folders."""
    by_the_shell = any(_scripts_called(by, scripts)) or by in shell.SHELLS
    leaving = [it for it in scripts if any(map(_leaves, shell.calls(it.text)))]
    for script in scripts if not os.path.isabs(file) else ():
        is_away = any(other is not script for other in leaving)
        for call in shell.calls_and_writes(script.text):
            words = (call,) if isinstance(call, str) else call.words
            is_away |= not isinstance(call, str) and _leaves(call)
            for word in words if by_the_shell or by == os.path.basename(words[0]) else ():
                if own := _OWN_FOLDER.match(word):
                    if word[own.end() :] and file.endswith(word[own.end() :]):
                        return True
                elif word == file and not (is_away or "-C" in words):
                    return True
    return False


def _leaves(call: shell.ShellCall) -> bool:
    target = call.words[-1]
    is_own = call.words[1:] and (_OWN_FOLDER.match(target) or not re.search(r"^[/~]|[$`]", target))
    return call.program in ("cd", "pushd") and not is_own


def _scripts_called(name: str, scripts: Sequence[Script]) -> Iterator[Script]:
    """Those that a shell may call by this name in its messages."""
    for script in scripts if "/catalog/" not in name else ():
        if os.path.basename(name) == ("sh" if _is_inline(script) else script.path.name):
            yield script


def _is_inline(script: Script) -> bool:
    return script.path.suffix == ".kdl"


def _short_name(script: Script) -> str:
    return f"{script.path.parent.name}/{script.path.name}"
