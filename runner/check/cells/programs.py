"""Each program that a setup, step or seat runs by its path is in a fixture, or is made before.

A program that is not listed here may make any file. So only what is surely missing is reported.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from runner.cell.model import Cell
from runner.cell.scan import Role, Script
from runner.check.subject import Subject
from runner.spec import shell
from runner.spec.place import Place, SourceError
from runner.spec.shell import ShellCall

_PLAIN_PATH = re.compile(r"(\$CATALOG/|\$\{CATALOG\}/)?([\w.][\w./ -]*)")
_WORD = re.compile(r"[\w.+-]+")
_COMPUTED = re.compile(r"[$`*?\[{]")
_VARIABLES_OF_A_FOLDER = re.compile(r"\$\{?(?:CATALOG|PWD)\}?/")
_WRITES_NOTHING = {
    *(shell.BUILTINS - {"eval", "source", "trap", "builtin"}),
    *("[", ":", "cat", "chmod", "cmp", "cut", "date", "diff", "grep", "head", "jq", "ls", "mkdir"),
    *("rm", "seq", "sleep", "tail", "tr", "wc", "which", "st2", "basename", "dirname"),
}
_COMPILERS = ("cc", "gcc", "g++", "c++", "clang", "clang++")
_WRITES_WHAT_IT_NAMES = {
    *_COMPILERS,
    *("cp", "mv", "ln", "install", "tee", "touch", "sed", "virtualenv", "pip", "pip3"),
}
_FILLS_NEW_FOLDERS = ("npm", "yarn", "pnpm", "bun", "uv", "poetry", "pipenv", "bundle")
_INSTALLING = ("install", "i", "ci", "add", "sync", "venv", "pip")
_GIT_LEAVES_FILES_ALONE = ("init", "add", "commit", "config", "status", "log", "tag", "branch")


def missing_programs(subject: Subject) -> Iterator[SourceError]:
    cell, scripts = subject.cell, subject.scan.scripts
    setups = setup_scripts(cell)
    for at, setup in enumerate(cell.setups):
        yield from _missing(subject, setup.command, setup.workspace, setup.place, setups[:at])
    in_order = [step.owner for step in cell.steps]
    for at, step in enumerate(cell.steps):
        own = [it for it in scripts if it.role is Role.STEP and it.owner in in_order[: at + 1]]
        earlier = [*setups, *(it for it in own if it.owner != step.owner or it.path != cell.path)]
        yield from _missing(subject, step.command, step.workspace, step.command_place, earlier)
    team = [each for each in scripts if each.role in (Role.STEP, Role.SEAT, Role.TASK)]
    for seat in cell.seats:
        commands = [(seat.command, seat.command_place), *((t.command, t.place) for t in seat.tasks)]
        for command, place in commands:
            others = [*setups, *(each for each in team if each.text != command)]
            yield from _missing(subject, command, seat.workspace, place, others)


def setup_scripts(cell: Cell) -> list[Script]:
    """The launch scan leaves them out, since a setup cannot start a model."""
    return [Script(Role.STEP, None, it.command, cell.path, it.place.line) for it in cell.setups]


def _missing(
    subject: Subject, command: str, workspace: str, place: Place, earlier: Sequence[Script]
) -> Iterator[SourceError]:
    made = _Made({each.path.name for each in earlier if each.role is Role.STEP})
    for script in earlier:
        # A seat's CLI can write anything, but no other seat's command can wait for that.
        made.read(script.text, unknown_programs=script.role is Role.STEP)
    if shell.functions(command):  # They may be called in any order.
        made.read(command)
    made.mention(command)
    for each in shell.calls_and_writes(command):
        if isinstance(each, ShellCall):
            if each.program in ("cd", "pushd"):
                return
            if written := _PLAIN_PATH.fullmatch(each.script or ""):
                path = os.path.normpath(written[2] if written[1] else f"{workspace}/{written[2]}")
                absent = _absent_names(subject, PurePath(path))
                if absent and not made.may_hold(absent):
                    yield place.error(
                        f"the script {path} is in no fixture, and nothing makes it",
                        "add it, or correct the path, "
                        f"which is relative to the workspace `{workspace}`",
                    )
                    continue
        made.add(each)


def _absent_names(subject: Subject, path: PurePath) -> tuple[str, ...]:
    """The parts of a path from the first one that no fixture has."""
    for depth in range(len(path.parts)):
        start = path.parts[: depth + 1]
        forms = {start, tuple("_git" if part == ".git" else part for part in start)}
        places = (copy.source.joinpath(*form) for copy in subject.cell.copies for form in forms)
        if not any(map(subject.tree.exists, places)):
            return path.parts[depth:]
    return ()


class _Made:
    """What the commands so far may have made. Scripts change folder, so only names are compared."""

    def __init__(self, read_scripts: set[str]) -> None:
        self._read_scripts = read_scripts
        self._targets: set[str] = set()
        self._mentioned: set[str] = set()
        self._new_folders = False
        self._anything = False

    def may_hold(self, absent: Sequence[str]) -> bool:
        return (
            self._anything
            or absent[-1] in self._mentioned
            or not self._targets.isdisjoint(absent)
            or (self._new_folders and len(absent) > 1)
        )

    def read(self, script: str, *, unknown_programs: bool = True) -> None:
        self.mention(script)
        for each in shell.calls_and_writes(script):
            self.add(each, unknown_programs=unknown_programs)

    def mention(self, script: str) -> None:
        """A script that names a file apart from running it may write it, or wait for it."""
        words = Counter(_WORD.findall(script))
        words.subtract(w for call in shell.calls(script) for w in _WORD.findall(call.script or ""))
        self._mentioned.update(+words)

    def add(self, event: ShellCall | str, *, unknown_programs: bool = True) -> None:
        """A call, or the file of a redirection."""
        if isinstance(event, str):
            self._writes([event])
            return
        program, args = event.program, event.words[1:]
        if re.fullmatch(r"python[\d.]*", program) and args[:1] == ("-m",) and args[1:]:
            program, args = args[1].replace("venv", "virtualenv"), args[2:]
        verb = next((word for word in args if not word.startswith("-")), "install")
        is_read = event.script and PurePath(event.script).name in self._read_scripts
        if program in _WRITES_WHAT_IT_NAMES:
            self._writes([*args, *(["a.out"] if program in _COMPILERS else [])])
            self._anything |= program == "cp" and any(it.endswith(("/", ".")) for it in args[:-1])
            self._anything |= program == "cp" and any(re.match(r"-\w*T", it) for it in args)
        elif program in _FILLS_NEW_FOLDERS and verb in _INSTALLING:
            self._new_folders = True
        elif program == "git":
            self._anything |= unknown_programs and verb not in _GIT_LEAVES_FILES_ALONE
        elif not (program in _WRITES_NOTHING or is_read or _only_sets_up(event)):
            self._anything |= unknown_programs

    def _writes(self, words: Sequence[str]) -> None:
        for word in words:
            if _COMPUTED.search(_VARIABLES_OF_A_FOLDER.sub("", word)):
                self._anything = True
            name = PurePath(word.rpartition("=")[2]).name
            self._targets.update((name, name.removeprefix("-o")))


def _only_sets_up(call: ShellCall) -> bool:
    """`bash -c` is read call by call, and a virtual environment's `activate` sets variables."""
    is_inline = call.program in shell.SHELLS and call.words[1:2] == ("-c",)
    is_readable = is_inline and not call.words[-1].startswith(("$", "`"))
    return is_readable or (call.script or "").endswith("/bin/activate")
