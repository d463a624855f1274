"""What a cell will run, found by reading its commands and following them into its files.

Prices, plans and the lint all take their launches from here.
"""

from __future__ import annotations

import contextlib
import enum
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.grammar.judges import Ask
from runner.cell.launches import launches_in_program, launches_in_shell, launches_told, may_launch
from runner.cell.load import kickoff_text
from runner.cell.model import REHEARSAL_FOLDERS, Cell
from runner.cell.owner import Owner
from runner.cell.relaunch import CannotCarryError, relaunch
from runner.harness.base import Launch
from runner.harness.table import HARNESSES
from runner.spec import shell
from runner.spec.kdl import parse_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import line_at, read_text

_LARGEST_SCRIPT = 4 << 20
_SHELL_SHEBANG = re.compile(r"#![^\n]*\b(?:ba|da|z)?sh\b")
_NOT_READ = ("_git", ".git", "node_modules", ".eval-runs")
_SHELL = (".sh", ".bash")
_NOT_SHELL = (".kdl", ".py", ".js", ".mjs", ".cjs", ".ts")


class Role(enum.StrEnum):
    SEAT = "seat"
    TASK = "task"
    STEP = "step"
    JUDGE = "judge"
    FIXTURE = "fixture"
    """A file that no command names, which someone may still run."""


class Route(enum.Enum):
    """How a launch comes about."""

    DIRECT = enum.auto()
    """A shell script runs it, so a run does not start without its CLI and its login."""
    INDIRECT = enum.auto()
    """A command hands it to another program, or runs a program that makes it."""
    UNCALLED = enum.auto()
    """It is in a declaration or a program that no command names."""
    TOLD = enum.auto()
    """A prompt tells a model to make it."""


@dataclass(frozen=True)
class Script:
    role: Role
    owner: Owner | None
    text: str
    path: Path
    first_line: int = 1
    grader: bool = False
    """The runner wrote it, for a rubric."""


@dataclass(frozen=True)
class FoundLaunch:
    script: Script
    line: int
    launch: Launch
    """What it becomes under the cell's variant."""
    route: Route
    written: Launch | None = None
    """What the cell says, if the variant changes that."""


@dataclass(frozen=True)
class LaunchScan:
    scripts: tuple[Script, ...]
    """The shell commands and scripts."""
    found: tuple[FoundLaunch, ...]

    @property
    def launches(self) -> tuple[FoundLaunch, ...]:
        """Those that can be paid for. A cell whose commands launch no model gets no login."""
        pays = any(each.route in (Route.DIRECT, Route.INDIRECT) for each in self.found)
        return self.found if pays else ()

    def of(self, role: Role, *, graders: bool = True) -> LaunchScan:
        def kept(script: Script) -> bool:
            return script.role is role and (graders or not script.grader)

        found = (each for each in self.found if kept(each.script))
        return LaunchScan(tuple(filter(kept, self.scripts)), tuple(found))

    def judging(self, cell: Cell, owner: Owner | None = None) -> list[Script]:
        """The judges' own shell, or one judge's. A script that the team gets is the team's."""
        fixtures = [it.source for it in cell.copies if not is_inside(cell.path, it.source)]
        run = (it for it in self.scripts if it.role is Role.JUDGE and it.owner and not it.grader)
        own = (it for it in run if not any(is_inside(it.path, each) for each in fixtures))
        return [script for script in own if owner in (None, script.owner)]

    def of_seat(self, seat: str) -> FoundLaunch | None:
        """The launch of the interactive CLI that a seat becomes. None for a script seat."""
        wanted = (Role.SEAT, Owner(seat), Route.DIRECT)
        own = (e for e in self.found if (e.script.role, e.script.owner, e.route) == wanted)
        return next((each for each in own if not each.launch.one_shot), None)

    def seat_launch(self, seat: str) -> Launch | None:
        return found.launch if (found := self.of_seat(seat)) else None


def scan_cell(cell: Cell) -> LaunchScan:
    """Raises a `UserError` for a launch that the cell's variant cannot change."""
    files = [file for script, folders in _commands(cell) for file in _follow(script, folders, cell)]
    for judge, rubric in cell.rubric_judges():
        grader = rubric.grader
        text = HARNESSES[grader.harness].grader_command(grader.model, grader.effort)
        files.append(
            Script(Role.JUDGE, judge.owner, text, cell.path, grader.place.line, grader=True)
        )
    # What only an absent seat or a skipped judge would run is not a file that nobody names.
    written = _commands(cell.as_written) if cell.varied else ()
    absent = (file.path for script, folders in written for file in _follow(script, folders, cell))
    inert = cell.canonical.files if cell.canonical else ()
    files += _unnamed(cell, {cell.path, *(each.path for each in files), *absent, *inert})
    own = own_programs(files, cell)
    found = [each for file in files for each in _launches(file, cell, own)]
    found += [told for it in found for told in _told(it.launch.prompt or "", it.script, it.line)]
    found += _in_prompts(cell)
    found = [_varied(each, cell) for each in found] if cell.varied else found
    return LaunchScan(tuple(each for each in files if _is_shell(each, cell)), tuple(found))


def _varied(found: FoundLaunch, cell: Cell) -> FoundLaunch:
    script = found.script
    if script.role is Role.JUDGE:
        return found
    try:
        launch = relaunch(found.launch, cell.pins_for(script.owner))
    except CannotCarryError as error:
        if script.owner is None:  # Most likely, nobody will run it.
            return found
        raise Place(script.path, found.line).error(
            f"under the variant `{cell.variant}`, {error.message}",
            f"change this launch, or leave {cell.name} or `{script.owner}` out of the variant",
        ) from None
    return found if launch is found.launch else replace(found, launch=launch, written=found.launch)


def own_programs(files: Iterable[Script], cell: Cell) -> set[str]:
    """The names of the cell's own scripts, but for one that is a wrapper of the CLI of its name."""
    return {
        file.path.name
        for file in files
        if not file.path.suffix
        and all(
            it.harness != file.path.name
            for _, it, _ in launches_in_shell(file.text, cell.harnesses)
        )
    }


def means_its_own(name: str, script: Script, cell: Cell) -> bool:
    """Whether a script would reach the cell's own program of this name, and not a launcher."""
    envs = [it.env for it in cell.seats if Owner(it.id) == script.owner]
    envs += (it.env for it in cell.steps if it.owner == script.owner)
    sets_path = re.search(r"\bPATH=", script.text) or any("PATH" in env for env in envs)
    return bool(sets_path) or f"/{name}" in script.text


def _launches(file: Script, cell: Cell, own: set[str]) -> Iterator[FoundLaunch]:
    indirect = Route.INDIRECT if file.owner else Route.UNCALLED
    shadowed = {name for name in own & cell.harnesses.keys() if means_its_own(name, file, cell)}
    known = {name: it for name, it in cell.harnesses.items() if name not in shadowed}
    if _is_shell(file, cell):
        for line, launch, direct in launches_in_shell(file.text, known):
            route = Route.DIRECT if direct else indirect
            yield FoundLaunch(file, file.first_line + line - 1, launch, route)
    elif file.path.suffix != ".kdl":
        yield from (
            FoundLaunch(file, *each, indirect) for each in launches_in_program(file.text, known)
        )
    else:
        with contextlib.suppress(UserError):  # `check` reports a KDL file that does not parse.
            for script in _declared(parse_kdl(file.text, file.path)):
                for line, launch, _ in launches_in_shell(script.text, known):
                    yield FoundLaunch(script, script.first_line + line - 1, launch, Route.UNCALLED)


def _is_shell(file: Script, cell: Cell) -> bool:
    is_a_command = file.path == cell.path or (file.owner and file.path.suffix == ".kdl")
    return bool(is_a_command) or file.path.suffix not in _NOT_SHELL


def _declared(node: Node) -> Iterator[Script]:
    words = [word for word in node.args if isinstance(word, str)]
    if words and (node.name in ("command", "argv") or (node.name == "exec" and not node.children)):
        text = shlex.join(words) if node.name == "argv" else words[0]
        yield Script(Role.FIXTURE, None, text, node.place.path, node.place.line)
    for child in node.children:
        yield from _declared(child)


def _told(prompt: str, script: Script, line: int) -> Iterator[FoundLaunch]:
    return (FoundLaunch(script, line, launch, Route.TOLD) for _, launch in launches_told(prompt))


def _in_prompts(cell: Cell) -> Iterator[FoundLaunch]:
    for judge in cell.judges:
        if isinstance(ask := judge.check, Ask):
            script = Script(Role.SEAT, judge.launcher, "", cell.path, ask.place.line)
            yield from _told(ask.prompt, script, ask.place.line)
    if (kickoff := cell.kickoff) and (not kickoff.file or kickoff.file.is_file()):
        script = Script(Role.SEAT, Owner(kickoff.recipient), "", kickoff.file or cell.path)
        with contextlib.suppress(UserError):
            for offset, launch in launches_told(text := kickoff_text(kickoff)):
                line = line_at(text, offset) if kickoff.file else kickoff.place.line
                yield FoundLaunch(script, line, launch, Route.TOLD)


def _commands(cell: Cell) -> Iterator[tuple[Script, list[Path]]]:
    """Each command, with the folders that its relative paths may mean."""

    def workspaces(name: str) -> list[Path]:
        return [copy.source / name for copy in reversed(cell.copies)]

    for seat in cell.seats:
        at = seat.command_place
        script = Script(Role.SEAT, Owner(seat.id), seat.command, at.path, at.line)
        yield script, workspaces(seat.workspace)
        for task in seat.tasks:
            script = Script(
                Role.TASK, Owner(task.id), task.command, task.place.path, task.place.line
            )
            yield script, workspaces(task.workspace or seat.workspace)
    for step in cell.steps:
        owner, line = step.owner, step.command_place.line
        yield Script(Role.STEP, owner, step.command, cell.path, line), workspaces(step.workspace)
    for judge, check in cell.shell_judges():
        script = Script(Role.JUDGE, judge.owner, check.command, cell.path, check.place.line)
        yield script, [cell.folder]


def _candidates(written: str, caller: Script, folders: list[Path], cell: Cell) -> list[Path]:
    if inside := re.match(r"\$(?:CATALOG|\{CATALOG\})/(.+)", written):
        return [copy.source / inside[1] for copy in reversed(cell.copies)]
    # Any other expansion in front, such as $(dirname "$0"), most likely means the caller's folder.
    if beside := re.match(r"\$(?:\w+|\{.*\}|\(.*\))/(.+)", written):
        return [folder / beside[1] for folder in (caller.path.parent, *folders)]
    return [] if written.startswith("/") else [folder / written for folder in folders]


def _follow(command: Script, folders: list[Path], cell: Cell) -> list[Script]:
    found = {command.path: command}
    pending = [command]
    while pending:
        script = pending.pop()
        here = folders
        for call in shell.calls(script.text):
            if call.program == "cd" and script.role is Role.JUDGE and "$" not in call.words[-1]:
                here = [*_candidates(call.words[-1], script, here[:1], cell), *folders]
            candidates = _candidates(call.script, script, here, cell) if call.script else []
            path = next(map(os.path.normpath, filter(os.path.isfile, candidates)), None)
            if path and (file := Path(path)) not in found and (text := _text(file, cell)):
                found[file] = Script(command.role, command.owner, text, file)
                pending += [found[file]] if _is_shell(found[file], cell) else []
    return list(found.values())


def _unnamed(cell: Cell, named: set[Path]) -> Iterator[Script]:
    """Shell scripts count in the fixtures and in judges/, and other files anywhere in the cell."""
    tops = {Path(os.path.normpath(copy.source)): Role.FIXTURE for copy in cell.copies}
    tops.setdefault(cell.folder / "judges", Role.JUDGE)
    skipped = {*tops, *(cell.folder / name for name in REHEARSAL_FOLDERS)}
    for top in dict.fromkeys((*tops, cell.folder)):
        for parent, folders, names in os.walk(top):
            folders[:] = [
                n for n in sorted(folders) if n not in _NOT_READ and Path(parent, n) not in skipped
            ]
            for name in sorted(names):
                suffix, path = os.path.splitext(name)[1], os.path.join(parent, name)
                is_shell = suffix in _SHELL or (not suffix and os.access(path, os.X_OK))
                wanted = suffix in _NOT_SHELL or (is_shell and top in tops)
                if wanted and Path(path) not in named and (text := _text(Path(path), cell)):
                    yield Script(tops.get(top, Role.FIXTURE), None, text, Path(path))


def _text(path: Path, cell: Cell) -> str | None:
    """That of a shell script, or of another file that may hold a launch."""
    try:
        text = read_text(path, _LARGEST_SCRIPT) if path.is_file() else ""
    except UserError:
        return None
    if path.suffix in _NOT_SHELL:
        return text if may_launch(text, cell.harnesses) else None
    return text if path.suffix in _SHELL or _SHELL_SHEBANG.match(text) else None
