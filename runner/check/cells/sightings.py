"""Every launch of a model that a cell holds, however deeply it is wrapped or quoted."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.grammar.judges import Ask
from runner.cell.load import kickoff_text
from runner.cell.model import Cell
from runner.util.text import line_at
from runner.check.cells.prose import launches_told
from runner.check.subject import Subject
from runner.harness.base import Launch
from runner.harness.table import HARNESSES
from runner.cell.scan import Role
from runner.cell.scan import Script
from runner.cell.scan import step_owner
from runner.spec import shell
from runner.spec.kdl import parse_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import UserError

_DEEPEST = 8
_RUN_A_STRING = ("eval", "tmux", "screen", "script", "su", "ssh", "watch")
_RUN_THE_REST = ("pty", "st2", "sudo", "npx", "bunx", "mise", "bwrap", "flock", *_RUN_A_STRING)
_PACKAGES = {harness.package: name for name, harness in HARNESSES.items()}
_HEREDOC = re.compile(r"^(.*)<<-?\s*\\?['\"]?(\w+)['\"]?(.*)\n((?s:.*?))^\t*\2$", re.MULTILINE)
_WRITES_A_SCRIPT = re.compile(r"\.(?:ba)?sh\b|(?<![\w./-])(?:ba)?sh\b")
_PROGRAMS = (".py", ".js", ".mjs", ".cjs", ".ts")
_SPAWN = re.compile(
    rf"""^(?![ \t]*(?:#|//)).*?(?:\(\s*\[?|=\s*\[)\s*["']({"|".join(HARNESSES)})["']\s*,"""
    r"""\s*\[?(\s*["'](?:-|exec)[^\]]{0,2000})\]""",
    re.MULTILINE,
)
_ARGUMENT = re.compile(r"""f?"((?:\\.|[^"\\])*)"|f?'((?:\\.|[^'\\])*)'|([^\s,]+)""")


@dataclass(frozen=True)
class Sighting:
    launch: Launch
    place: Place
    context: str = ""
    """The script around it, where its variables may be set."""
    env: Mapping[str, str] | None = None
    nested: bool = False


def sightings(subject: Subject) -> Iterator[Sighting]:
    for each in _direct(subject):
        yield each
        yield from _nested(each.launch.prompt or "", each.place, 0)
    cell = subject.cell
    for judge in cell.judges:
        if isinstance(judge.check, Ask):
            yield from _nested(judge.check.prompt, judge.check.place, 0)
    if (kickoff := cell.kickoff) and (not kickoff.file or kickoff.file.is_file()):
        text = kickoff_text(kickoff)
        for offset, launch in launches_told(text):
            place = Place(kickoff.file, line_at(text, offset)) if kickoff.file else kickoff.place
            yield Sighting(launch, place, nested=True)


def _direct(subject: Subject) -> Iterator[Sighting]:
    scripts = list(subject.scan.scripts)
    for path in subject.files:
        if is_free(subject.cell, path) or not subject.tree.is_file(path):
            continue
        try:
            text = subject.tree.text(path) if path.suffix in (".kdl", *_PROGRAMS) else ""
            if path == subject.cell.path or "node_modules" in path.parts or not _may_launch(text):
                continue
            if path.suffix == ".kdl":
                scripts += _commands(parse_kdl(text, path))
            else:
                yield from _in_program(path, text)
        except UserError:
            continue  # `kdl-syntax` reports a KDL file, and a fixture may hold any bytes.
    for script in scripts:
        env = _declared(subject.cell, script.owner)
        for line, launch in _in_shell(script.text, 0):
            yield Sighting(launch, subject.place(script, line), script.text, env)


def is_free(cell: Cell, path: Path) -> bool:
    """Whether a file is used only where a stand-in plays every model."""
    return any(path.is_relative_to(cell.folder / name) for name in ("rehearsal", "probes"))


def _may_launch(text: str) -> bool:
    return any(name in text for name in HARNESSES)


def _in_shell(text: str, depth: int) -> Iterator[tuple[int, Launch]]:
    if depth > _DEEPEST or not _may_launch(text):
        return
    own = shell.functions(text)
    inner: list[tuple[int, str]] = []
    for call in shell.calls(text):
        words = [_PACKAGES.get(re.sub(r"(?<=.)@[^/]*$", "", word), word) for word in call.words]
        if call.program in HARNESSES and call.words[0] not in own:
            launch = HARNESSES[call.program].read_launch(call.words[1:])
            yield from [] if launch.utility else [(call.line, launch)]
        elif call.program in _RUN_THE_REST:
            inner += ((call.line, rest) for rest in _handed_on(call.program, words[1:]))
    for found in _HEREDOC.finditer(text):
        if found[4].startswith("#!") or _WRITES_A_SCRIPT.search(found[1] + found[3]):
            inner.append((line_at(text, found.start(4)), found[4]))
    for first, script in inner:
        yield from ((first + line - 1, launch) for line, launch in _in_shell(script, depth + 1))


def _handed_on(program: str, words: list[str]) -> list[str]:
    """The scripts that a program such as `pty run` or `tmux` is given to run."""
    if "--" in words:
        return [shlex.join(words[words.index("--") + 1 :])]
    if program in ("pty", "st2"):
        return []
    # A harness's name with nothing after it is more likely the name of a session or a user.
    starts = [at for at, word in enumerate(words[:-1]) if word in HARNESSES]
    if starts and program != "tmux":
        return [shlex.join(words[starts[-1] :])]
    return [word for word in words if " " in word and program in _RUN_A_STRING]


def _in_program(path: Path, text: str) -> Iterator[Sighting]:
    """An argument list that is written out, as `subprocess.run` and `spawn` take."""
    for found in _SPAWN.finditer(text):
        parts = _ARGUMENT.findall(found[2])
        words = [
            "$@" if code[:1] in ("*", ".") else "$_" if code else a + b for a, b, code in parts
        ]
        if not (launch := HARNESSES[found[1]].read_launch(words)).utility:
            yield Sighting(launch, Place(path, line_at(text, found.start(1))))


def _commands(node: Node) -> Iterator[Script]:
    words = [word for word in node.args if isinstance(word, str)]
    if words and (node.name in ("command", "argv") or (node.name == "exec" and not node.children)):
        text = shlex.join(words) if node.name == "argv" else words[0]
        yield Script(Role.FIXTURE, "", text, node.place.path, node.place.line)
    for child in node.children:
        yield from _commands(child)


def _nested(prompt: str, place: Place, depth: int) -> Iterator[Sighting]:
    for _, launch in launches_told(prompt) if depth < _DEEPEST else ():
        yield Sighting(launch, place, nested=True)
        yield from _nested(launch.prompt or "", place, depth + 1)


def _declared(cell: Cell, owner: str) -> Mapping[str, str] | None:
    envs = {
        **{seat.id: seat.env for seat in cell.seats},
        **{task.id: task.env for seat in cell.seats for task in seat.tasks},
        **{step_owner(step.label): step.env for step in cell.steps},
    }
    return envs.get(owner)
