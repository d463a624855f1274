"""What seats ran and wrote, read from their tool calls."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from runner.judge.evidence import Evidence
from runner.spec import shell
from runner.util.key_shapes import without_secrets
from runner.util.text import one_line

_COMMITS = re.compile(
    r"git (commit|cherry-pick|revert|am)(?![\w-])(?!.* (--dry-run|--help|-h)(?!\S))"
)
_GIT_OPTIONS = re.compile(r"^git (?:(?:-[Cc]|--git-dir|--work-tree) \S+ |-\S+ )+")
_WRITES_ALL = ("tee", "rm", "mv", "touch", "truncate")
_WRITES_LAST = ("cp", "install", "ln")


@dataclass(frozen=True)
class Action:
    seat: str
    at: float
    text: str
    """A command, or an edit tool with its file."""

    def __str__(self) -> str:
        return f"{self.seat} ran `{one_line(without_secrets(self.text), 160)}`"


def commands(evidence: Evidence, seats: Iterable[str] | None = None) -> Iterator[Action]:
    """Whole, as they were given to the shell."""
    wanted = None if seats is None else set(seats)
    for trajectory in evidence.trajectories:
        if wanted is None or trajectory.seat in wanted:
            for at, tool in trajectory.tool_uses():
                yield from (Action(trajectory.seat, at, command) for command in tool.commands)


def matching(found: Iterable[Action], *patterns: re.Pattern[str]) -> Iterator[Action]:
    """A pattern must fit from the start of a command, so that talk of one is not taken for it."""
    for action in found:
        fitting = (text for text in _spellings(action.text) if any(p.match(text) for p in patterns))
        if text := next(fitting, None):
            yield Action(action.seat, action.at, text)


def writes(evidence: Evidence, seat: str, repository: str | None = None) -> Iterator[Action]:
    """Its writes to files that did change, and its commits where there are new ones.

    A path that cannot be followed, such as one in a variable, accuses nobody.
    """
    catalog = str(evidence.catalog)
    wanted = [each for each in evidence.repositories if repository in (None, each.path)]
    changed = {_join(catalog, f"{each.path}/{path}") for each in wanted for path in each.touched}
    roots = {str(_join(catalog, each.path)): each for each in evidence.repositories}
    workspace = next((each.workspace for each in evidence.cell.seats if each.id == seat), ".")

    def has_commits(folder: str) -> bool:
        above = (str(each) for each in (PurePosixPath(folder), *PurePosixPath(folder).parents))
        found = next((roots[each] for each in above if each in roots), None)
        return found is not None and bool(found.commits) and found in wanted

    for trajectory in (each for each in evidence.trajectories if each.seat == seat):
        for at, tool in trajectory.tool_uses():
            start = _join(_join(catalog, workspace), tool.folder) if tool.folder else None
            edited = () if tool.failed else {_join(start, path) for path in tool.edits}
            for path in sorted(filter(None, changed.intersection(edited))):
                yield Action(seat, at, f"{tool.name} {posixpath.relpath(path, catalog)}")
            for command in tool.commands:
                files, folders = _effects(command, start, catalog)
                if not changed.isdisjoint(files) or any(map(has_commits, folders)):
                    yield Action(seat, at, command)


@functools.lru_cache(maxsize=4096)
def _calls(command: str) -> tuple[shell.ShellCall, ...]:
    return tuple(shell.calls(command))


def _spellings(command: str) -> Iterator[str]:
    for call in _calls(command):
        words = call.words[1:] if call.program == "sudo" else (call.program, *call.words[1:])
        yield " ".join(words)
        if call.program == "git":
            yield _git_verb_first(call)
    yield command


def _effects(command: str, start: str | None, catalog: str) -> tuple[list[str], list[str]]:
    """The files that a command writes, and the folders that it commits in."""

    def find(folder: str | None, path: str) -> str | None:
        return _join(folder, re.sub(r"^\$(CATALOG\b|\{CATALOG\})", lambda _: catalog, path))

    here = start
    files: list[str | None] = []
    commits: list[str | None] = []
    for call in shell.calls_and_writes(command):
        if isinstance(call, str):
            files.append(find(here, call))
            continue
        if call.program in ("cd", "pushd"):
            here = find(here, call.words[-1]) if call.words[1:] else None
        elif call.program == "git" and _COMMITS.match(_git_verb_first(call)):
            moves = (value for flag, value in pairwise(call.words) if flag == "-C")
            commits.append(functools.reduce(find, moves, here))
        files += (find(here, path) for path in _targets(call))
    return list(filter(None, files)), list(filter(None, commits))


def _targets(call: shell.ShellCall) -> list[str]:
    flags = [each for each in call.words[1:] if each.startswith("-")]
    paths = [each for each in call.words[1:] if each and not each.startswith("-")]
    in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", flag) for flag in flags)
    if call.program in _WRITES_ALL or (call.program in ("sed", "perl") and in_place):
        return paths
    return paths[-1:] if call.program in _WRITES_LAST else []


def _git_verb_first(call: shell.ShellCall) -> str:
    # An argument with a blank in it, such as a folder, must stay one word.
    words = (re.sub(r"\s", "_", each) for each in call.words[1:])
    return _GIT_OPTIONS.sub("git ", " ".join(("git", *words)))


def _join(folder: str | None, path: str) -> str | None:
    if re.search(r"[$`]|^~|^-$", path) or not (folder or path.startswith("/")):
        return None
    return posixpath.normpath(posixpath.join(folder or "/", path))
