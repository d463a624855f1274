"""What a cell will run, found by reading its commands and following them into its scripts."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.cell.grammar.judges import Ask
from runner.cell.model import Cell
from runner.harness.base import Launch
from runner.harness.grading import grader_command
from runner.harness.table import launches_in
from runner.spec import shell
from runner.util.errors import UserError
from runner.util.text import read_text

_LARGEST_SCRIPT = 4 << 20
_SHELL_SHEBANG = re.compile(r"#![^\n]*\b(?:ba|da|z)?sh\b")


class Role(enum.StrEnum):
    SEAT = "seat"
    TASK = "task"
    STEP = "step"
    JUDGE = "judge"
    FIXTURE = "fixture"
    """A script in a fixture that no command names, which someone may still run."""


@dataclass(frozen=True)
class Script:
    role: Role
    owner: str
    text: str
    path: Path
    first_line: int
    grader: bool = False
    """The runner wrote it, for a rubric."""


@dataclass(frozen=True)
class FoundLaunch:
    script: Script
    line: int
    launch: Launch


@dataclass(frozen=True)
class LaunchScan:
    scripts: tuple[Script, ...]
    launches: tuple[FoundLaunch, ...]

    def of(self, role: Role) -> LaunchScan:
        return LaunchScan(
            tuple(script for script in self.scripts if script.role is role),
            tuple(found for found in self.launches if found.script.role is role),
        )

    def without_graders(self) -> LaunchScan:
        return LaunchScan(
            tuple(script for script in self.scripts if not script.grader),
            tuple(found for found in self.launches if not found.script.grader),
        )

    def seat_launch(self, seat: str) -> Launch | None:
        """The interactive CLI that a seat becomes. None for a script seat."""
        own = (
            each
            for each in self.launches
            if (each.script.role, each.script.owner) == (Role.SEAT, seat)
        )
        return next((each.launch for each in own if not each.launch.one_shot), None)


def step_owner(label: str) -> str:
    return f"step:{label}"


def judge_owner(identifier: str) -> str:
    return f"judge:{identifier}"


def model_judges(cell: Cell, scan: LaunchScan) -> set[str]:
    """The ids of the judges whose verdict comes from a model, and so is scripted in a rehearsal."""
    launching = {found.script.owner for found in scan.launches}
    return {
        judge.id
        for judge in cell.judges
        if (judge.check.seat if isinstance(judge.check, Ask) else judge_owner(judge.id))
        in launching
    }


def scan_cell(cell: Cell) -> LaunchScan:
    scripts = [
        each for command, folders in _commands(cell) for each in _follow(command, folders, cell)
    ]
    scripts += _graders(cell)
    named = {script.path for script in scripts}
    unnamed = [(Role.FIXTURE, copy.source) for copy in cell.copies]
    for role, folder in (*unnamed, (Role.JUDGE, cell.folder / "judges")):
        for path in _shell_files(folder):
            if path not in named and (text := _shell_text(path)):
                scripts.append(Script(role, "", text, path, 1))
    launches = tuple(
        FoundLaunch(script, script.first_line + line - 1, launch)
        for script in scripts
        for line, launch in launches_in(script.text)
    )
    return LaunchScan(tuple(scripts), launches)


def _commands(cell: Cell) -> Iterator[tuple[Script, list[Path]]]:
    """Each command, with the folders that its relative paths may mean."""

    def workspaces(name: str) -> list[Path]:
        return [copy.source / name for copy in reversed(cell.copies)]

    for seat in cell.seats:
        script = Script(Role.SEAT, seat.id, seat.command, cell.path, seat.command_place.line)
        yield script, workspaces(seat.workspace)
        for task in seat.tasks:
            script = Script(Role.TASK, task.id, task.command, cell.path, task.place.line)
            yield script, workspaces(seat.workspace)
    for step in cell.steps:
        owner, line = step_owner(step.label), step.command_place.line
        yield Script(Role.STEP, owner, step.command, cell.path, line), workspaces(step.workspace)
    for judge, check in cell.shell_judges():
        owner = judge_owner(judge.id)
        yield Script(Role.JUDGE, owner, check.command, cell.path, check.place.line), [cell.folder]


def _graders(cell: Cell) -> Iterator[Script]:
    for judge, rubric in cell.rubric_judges():
        grader, owner = rubric.grader, judge_owner(judge.id)
        text = grader_command(grader.harness, grader.model, grader.effort)
        yield Script(Role.JUDGE, owner, text, cell.path, grader.place.line, grader=True)


def _follow(command: Script, folders: list[Path], cell: Cell) -> list[Script]:
    found = {command.path: command}
    pending = [command]
    while pending:
        script = pending.pop()
        for call in shell.calls(script.text):
            candidates = _candidates(call.script, script, folders, cell) if call.script else []
            path = next(
                (Path(os.path.normpath(each)) for each in candidates if os.path.isfile(each)), None
            )
            if path and path not in found and (text := _shell_text(path)):
                found[path] = Script(command.role, command.owner, text, path, 1)
                pending.append(found[path])
    return list(found.values())


def _candidates(written: str, caller: Script, folders: list[Path], cell: Cell) -> list[Path]:
    if inside := re.match(r"\$(?:CATALOG|\{CATALOG\})/(.+)", written):
        return [copy.source / inside[1] for copy in reversed(cell.copies)]
    # Any other expansion in front, such as $(dirname "$0"), most likely means the caller's folder.
    if beside := re.match(r"\$(?:\w+|\{.*\}|\(.*\))/(.+)", written):
        return [folder / beside[1] for folder in (caller.path.parent, *folders)]
    return [] if written.startswith("/") else [folder / written for folder in folders]


def _shell_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"_git", ".git", "node_modules"})
        for name in sorted(names):
            path = Path(os.path.normpath(os.path.join(parent, name)))
            if path.suffix in (".sh", ".bash") or (not path.suffix and os.access(path, os.X_OK)):
                yield path


def _shell_text(path: Path) -> str | None:
    try:
        text = read_text(path, _LARGEST_SCRIPT) if path.is_file() else ""
    except UserError:
        return None
    return text if path.suffix in (".sh", ".bash") or _SHELL_SHEBANG.match(text) else None
