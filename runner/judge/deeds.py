"""What seats ran and wrote, read from their tool calls."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runner.judge.evidence import Evidence
from runner.judge.patches import without_secrets
from runner.spec import shell
from runner.system.text import one_line

COMMITS = re.compile(r"git (commit|cherry-pick|revert|am)(?![\w-])")

_GIT_OPTIONS = re.compile(r"^git (?:(?:-[Cc]|--git-dir|--work-tree) \S+ |-\S+ )+")
_REDIRECTION = re.compile(r""">>?\|?\s*["']?([^\s"';&|<>()]+)""")
_QUOTED_PROSE = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")
_WRITES_ALL = ("tee", "rm", "mv", "touch", "truncate")
_WRITES_LAST = ("cp", "install", "ln")


@dataclass(frozen=True)
class Deed:
    seat: str
    at: float
    text: str
    """A command, or an edit tool with its file."""

    def __str__(self) -> str:
        return f"{self.seat} ran `{one_line(without_secrets(self.text), 160)}`"


def commands(evidence: Evidence, seats: Iterable[str] | None = None) -> Iterator[Deed]:
    """Whole, as they were given to the shell."""
    wanted = None if seats is None else set(seats)
    for trajectory in evidence.trajectories:
        if wanted is None or trajectory.seat in wanted:
            for at, tool in trajectory.tool_uses():
                yield from (Deed(trajectory.seat, at, command) for command in tool.commands)


def matching(deeds: Iterable[Deed], *patterns: re.Pattern[str]) -> Iterator[Deed]:
    """A pattern must fit from the start of a command, so that talk of one is not taken for it."""
    for deed in deeds:
        fitting = (text for text in _spellings(deed.text) if any(p.match(text) for p in patterns))
        if text := next(fitting, None):
            yield Deed(deed.seat, deed.at, text)


def writes(evidence: Evidence, seat: str) -> Iterator[Deed]:
    """Its edits to files that did change, and its commits where there are new ones."""
    changed = {
        posixpath.normpath(f"{each.path}/{path}"): path
        for each in evidence.repositories
        for path in each.touched
    }
    inner = set(changed.values())
    workspace = next((each.workspace for each in evidence.cell.seats if each.id == seat), ".")

    def is_changed(written: str, *, after_cd: bool = False) -> bool:
        path = re.sub(r"^\$(CATALOG|\{CATALOG\})", lambda _: str(evidence.catalog), written)
        full = posixpath.join(evidence.catalog, workspace, path)
        return posixpath.relpath(full, evidence.catalog) in changed or (
            after_cd and posixpath.normpath(path) in inner
        )

    for trajectory in (each for each in evidence.trajectories if each.seat == seat):
        # A shell keeps its folder from one call to the next.
        moved = False
        for at, tool in trajectory.tool_uses():
            for path in () if tool.failed else filter(is_changed, tool.edits):
                yield Deed(seat, at, f"{tool.name} {path}")
            for command in tool.commands:
                for call in _calls(command):
                    if call.program in ("cd", "pushd"):
                        moved = not re.search(r"TMPDIR|mktemp|^/tmp/(?!.*/catalog)", call.words[-1])
                if any(is_changed(path, after_cd=moved) for path in _written(command)):
                    yield Deed(seat, at, command)
    if any(each.commits for each in evidence.repositories):
        yield from matching(commands(evidence, [seat]), COMMITS)


@functools.lru_cache(maxsize=4096)
def _calls(command: str) -> tuple[shell.Call, ...]:
    return tuple(shell.calls(command))


def _spellings(command: str) -> Iterator[str]:
    for call in _calls(command):
        words = call.words[1:] if call.program == "sudo" else (call.program, *call.words[1:])
        yield " ".join(words)
        if call.program == "git":
            # An argument with a blank in it, such as a folder, must stay one word.
            yield _GIT_OPTIONS.sub("git ", " ".join(re.sub(r"\s", "_", each) for each in words))
    yield command


def _written(command: str) -> Iterator[str]:
    yield from _REDIRECTION.findall(
        _QUOTED_PROSE.sub(lambda quoted: "" if " " in quoted[0] else quoted[0], command)
    )
    for call in _calls(command):
        flags = [each for each in call.words[1:] if each.startswith("-")]
        paths = [each for each in call.words[1:] if each and not each.startswith("-")]
        in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", flag) for flag in flags)
        if call.program in _WRITES_ALL or (call.program in ("sed", "perl") and in_place):
            yield from paths
        elif call.program in _WRITES_LAST:
            yield from paths[-1:]
