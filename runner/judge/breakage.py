"""Telling a judge that is itself broken from one that finds the team's work broken."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.cell.load import judge_scripts
from runner.cell.model import Cell
from runner.cell.scan import LaunchScan, Role, Script
from runner.judge import own_faults
from runner.spec import shell
from runner.spec.place import Place, SourceError
from runner.util.files import read_or_empty
from runner.util.text import decode

_NOT_FOUND = re.compile(r"(?m)(?:^|: )([\w.+-]+): (?:command )?not found\r?$")
_LOOKS_FOR_A_VARIABLE = re.compile(r"""\b(?:command -[vV]|which|type|hash) +"?\$""")
_CHANGES_WHAT_NAMES_MEAN = re.compile(r"\bPATH\+?=|\b(?:alias|eval|hash -p)\s")


def flaws(cell: Cell, scan: LaunchScan) -> Iterator[SourceError]:
    """What its files alone show to be wrong. A loop may run a script that no command names."""
    unnamed = (script for script in scan.of(Role.JUDGE).scripts if not script.owner)
    for script in (each for each in (*scan.judging(cell), *unnamed) if each.path != cell.path):
        if shell.is_misread(script.path.read_bytes()):
            yield Place(script.path).error(*shell.MISREAD)
    for program, place in judge_scripts(cell, by_itself=True):
        if not os.access(program, os.X_OK):
            name = os.path.relpath(program, cell.folder)
            yield place.error(f"the judge {name} is not executable", f"run `chmod +x` on {name}")
        elif re.match(rb"#![^\n]*\r\n", read_or_empty(program.resolve(), 256)):
            yield Place(program).error("its first line ends in CRLF", "save it with LF line ends")


def missing_programs(cell: Cell, scripts: Sequence[Script], path: str) -> Iterator[SourceError]:
    """Interpreters and tools that a judge is sure to call, and that are not on its PATH."""
    hint = "install it; a judge that can do without it should first try `command -v`"
    for program, place in judge_scripts(cell, by_itself=True):
        if (name := _interpreter(program)) and not shutil.which(name, path=path):
            yield place.error(f"{program.name} needs `{name}`, which is not installed", hint)
    for _, tests in cell.test_judges():
        script = Script(Role.JUDGE, None, tests.command, cell.path)
        for call in shell.calls(tests.command):
            name = call.words[0]
            if call.certain and name in _tools([script]) and not shutil.which(name, path=path):
                yield tests.place.error(f"the tests need `{name}`, which is not on PATH", hint)
    for owner in dict.fromkeys(script.owner for script in scripts):
        own = [script for script in scripts if script.owner == owner]
        looks_for_some = any(_LOOKS_FOR_A_VARIABLE.search(script.text) for script in own)
        tools = set() if looks_for_some else _tools(own)
        for script in own:
            for call in shell.calls(script.text):
                name = call.words[0]
                if call.certain and name in tools and not shutil.which(name, path=path):
                    place = Place(script.path, script.first_line + call.line - 1)
                    yield place.error(f"a judge needs `{name}`, which is not on PATH", hint)


def why_broken(
    output: str, scripts: Sequence[Script], path: str, folders: Sequence[Path], *, passed: bool
) -> str | None:
    """From the end of a judge's output. What the team's own scripts lack is not counted."""
    sets_all_itself = _sources_only_each_other(scripts) and not _may_redefine(scripts)
    return (
        _lacking_tool(output, scripts, path, passed=passed)
        or own_faults.unusable_file(output, scripts, folders, passed=passed)
        or (None if passed else own_faults.bad_syntax(output, scripts))
        or (own_faults.unset_variable(output, scripts) if sets_all_itself and not passed else None)
    )


def _lacking_tool(output: str, scripts: Sequence[Script], path: str, *, passed: bool) -> str | None:
    """A judge that passed may have had another way ready, after `||`."""
    for name in _NOT_FOUND.findall(output):
        fallback = rf"\b{re.escape(name)}\b.*\|\|"
        coped = passed and any(re.search(fallback, script.text) for script in scripts)
        if name in _tools(scripts) and not (coped or shutil.which(name, path=path)):
            return f"it needs `{name}`, which is not on PATH"
    return None


def _tools(scripts: Sequence[Script]) -> set[str]:
    """The programs that the scripts call by name, and do not first look for."""
    if _may_redefine(scripts) or not _sources_only_each_other(scripts):
        return set()
    names = {call.words[0] for script in scripts for call in shell.calls(script.text)}
    for script in scripts:
        names -= shell.functions(script.text) | shell.looked_for(script.text)
    return {name for name in names - shell.BUILTINS if re.fullmatch(r"\w[\w.+-]*", name)}


def _may_redefine(scripts: Sequence[Script]) -> bool:
    return any(_CHANGES_WHAT_NAMES_MEAN.search(script.text) for script in scripts)


def _sources_only_each_other(scripts: Sequence[Script]) -> bool:
    known = {script.path.name for script in scripts}
    calls = (call for script in scripts for call in shell.calls(script.text))
    sourced = (call.script or "" for call in calls if call.words[0] in (".", "source"))
    return all(os.path.basename(name) in known and "CATALOG" not in name for name in sourced)


def _interpreter(program: Path) -> str | None:
    line = decode(read_or_empty(program.resolve(), 256)).partition("\n")[0]
    words = line[2:].split() if line.startswith("#!") else []
    if words and os.path.basename(words[0]) != "env":
        return words[0]
    return next((word for word in words[1:] if not re.match(r"-|\w+=", word)), None)
