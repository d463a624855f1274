"""The corpus's own checks, found by reading the scripts that `init` replaces. None is run."""

import glob
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.authoring.call_sites import COMPUTED, CallSite, call_sites
from runner.spec import shell
from runner.util.files import is_inside, read_or_empty
from runner.util.text import decode

_LARGEST_SCRIPT = 4 << 20
_NAMED_AS_A_CHECK = re.compile(r"check|test|lint|verif|valid")
_CHECKING_WORD = re.compile(r"[\w:-]*(?:check|test|lint|verify|validate)[\w:-]*")
_LEADING_EXPANSION = re.compile(r"^\$(?:\w+|\{[^}]*\}|\(.*\))/")
_ARRAY = re.compile(r"\b(\w+)=\(([^()]*)\)")
_EXPORTED = re.compile(r"(?m)^\s*export\s+(\w+)")


@dataclass(frozen=True)
class OldCheck:
    command: str
    """For a shell in the corpus's root."""
    caller: str
    """The script and the line that called it."""
    obstacle: str | None = None
    """Why it cannot go on running as it is."""


def old_checks(root: Path, script: Path, replaced: Collection[Path]) -> Iterator[OldCheck]:
    """What `script` called. From a script that is no check, only what is named as one."""
    text = _text(script)
    functions, exported = shell.functions(text), _EXPORTED.findall(text)
    for site in call_sites(text):
        if site.call.words[0] in (".", *shell.BUILTINS):
            continue
        caller = f"{script.relative_to(root)}:{site.call.line}"
        for words in _unrolled(site, text, root):
            # A function such as `step NAME COMMAND...` most likely runs the rest of its words.
            starts = range(1, len(words)) if words[0] in functions else (0,)
            found = (_resolved(words[at:], root, script) for at in starts)
            file, command = next(filter(None, found), (None, words))
            if file in replaced or not _is_a_check(script, file or Path(words[0])):
                continue
            if file:
                obstacle = site.obstacle or _obstacle(
                    file, [*site.variables, *command], exported, root, replaced
                )
                yield OldCheck(_joined(site.variables, command), caller, obstacle)
            elif written := shell.ShellCall(words, 0).script:
                if _NAMED_AS_A_CHECK.search(written):
                    obstacle = site.obstacle or f"the corpus has no file {written}"
                    yield OldCheck(" ".join(words), caller, obstacle)
            elif words[0] not in functions and any(map(_CHECKING_WORD.fullmatch, words[:3])):
                yield OldCheck(" ".join(words), caller, "it is no script of the corpus")


def _is_a_check(caller: Path, file: Path) -> bool:
    return any(_NAMED_AS_A_CHECK.search(path.name) for path in (caller, file))


def _joined(variables: Sequence[str], words: Sequence[str]) -> str:
    assigned = (each.partition("=") for each in variables)
    return "".join(f"{name}={shlex.quote(it)} " for name, _, it in assigned) + shlex.join(words)


def _unrolled(site: CallSite, script: str, root: Path) -> list[tuple[str, ...]]:
    """The call once for each value of the nearest `for` loop whose variable it uses."""
    words = site.call.words
    for name, listed in site.loops:
        use = re.compile(rf"\$(?:{name}\b|\{{{name}\}})")
        if any(map(use.search, words)):
            for array, items in _ARRAY.findall(script):
                listed = listed.replace(f'"${{{array}[@]}}"', items)  # noqa: PLW2901
            values = [value for word in _words(listed) for value in _globbed(word, root)]
            return [tuple(value.join(use.split(word)) for word in words) for value in values]
    return [words]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\\n", " "), comments=True)
    except ValueError:
        return [text]


def _globbed(word: str, root: Path) -> list[str]:
    found = (sorted(glob.glob(at, root_dir=root)) for at in _readings(word) if glob.has_magic(at))
    return next(filter(None, found), [word])


def _readings(written: str) -> list[str]:
    """From the root. A variable in front, such as $here, means either the root or `bin/`."""
    rest = _LEADING_EXPANSION.sub("", written)
    return [os.path.normpath(each) for each in (rest, f"bin/{rest}")]


def _resolved(words: Sequence[str], root: Path, caller: Path) -> tuple[Path, list[str]] | None:
    """The corpus's file that these words run, and the words with its path from the root."""
    if not (written := shell.ShellCall(tuple(words), 0).script):
        return None
    for name in _readings(written):
        if os.path.isfile(root / name) and is_inside(root / name, root) and root / name != caller:
            path = name if "/" in name else f"./{name}"
            return root / name, [path if word == written else word for word in words]
    return None


def _obstacle(
    file: Path, words: Sequence[str], exported: list[str], root: Path, replaced: Collection[Path]
) -> str | None:
    if any(re.search(r"[$`]|<\(", word) for word in words):
        return COMPUTED
    if needed := set(exported).intersection(re.findall(r"\w+", _text(file))) - {"PATH"}:
        return f"the caller exported {min(needed)} for it"
    if used := _replaced_script_in(file, root, replaced):
        # It would fail, or worse, start a real night where it meant to try the old script.
        return f"it uses {used.relative_to(root)}, which is replaced"
    return None


def _replaced_script_in(file: Path, root: Path, replaced: Collection[Path]) -> Path | None:
    """One that it names outside its comments, or that a script which it calls does."""
    seen, pending = {file}, [file]
    while pending:
        text = re.sub(r"(?m)^\s*#.*", "", _text(script := pending.pop()))
        if used := next((path for path in replaced if path.name in text), None):
            return used
        for call in shell.calls(text):
            if (found := _resolved(call.words, root, script)) and found[0] not in seen:
                seen.add(found[0])
                pending.append(found[0])
    return None


def _text(path: Path) -> str:
    return decode(read_or_empty(path.resolve(), _LARGEST_SCRIPT)).replace("\r\n", "\n")
