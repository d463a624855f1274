"""Cutting what a team left down to what a page can hold. Every cut is stated."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from runner.evidence.repositories import RepositoryChanges
from runner.harness.transcript import Source, TranscriptStep
from runner.util.files import open_regular
from runner.util.text import decode, one_line

T = TypeVar("T")

MOST_STEPS = 1000
LONGEST_STEP = 4000
LONGEST_DIFF = 300_000

_LONGEST_GIST = 200
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk", " ": "same"}


@dataclass(frozen=True)
class StepView:
    """A step of a seat, as one line and what unfolds from it."""

    at: float
    kind: str
    verb: str
    gist: str
    more: str


@dataclass(frozen=True)
class DiffView:
    repository: RepositoryChanges
    lines: Sequence[tuple[str, str]]
    """Of its diff: each line's kind and text."""


def excerpt(path: Path, limit: int) -> str | None:
    """The start and the end of a file. None if it is not a plain file."""
    try:
        with open(open_regular(path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= limit:
                return decode(file.read())
            start = file.read(limit // 4)
            file.seek(size - limit + len(start))
            cut = f"\n[… {size - limit:,} bytes left out …]\n".encode()
            return decode(start + cut + file.read(limit))
    except OSError:
        return None


def clipped(text: str, limit: int) -> str:
    more = len(text) - limit
    return f"{text[:limit]}\n[… {more:,} characters left out]" if more > 0 else text


def ends_of(items: Sequence[T], most: int) -> Sequence[T]:
    return items if len(items) <= most else [*items[: most // 2], *items[-most // 2 :]]


def step_views(steps: Sequence[TranscriptStep], zero: float) -> list[StepView]:
    return [_step_view(step, step.at - zero) for step in ends_of(steps, MOST_STEPS)]


def diff_view(repository: RepositoryChanges) -> DiffView:
    return DiffView(repository, list(_diff_lines(clipped(repository.diff, LONGEST_DIFF))))


def _step_view(step: TranscriptStep, at: float) -> StepView:
    kind = verb = "heard" if step.source is Source.USER else "said"
    text, rest = step.text.strip(), []
    if tool := step.tool:
        kind = "failed" if tool.failed else "tool"
        arguments = json.dumps(tool.arguments, ensure_ascii=False, indent=1)
        if tool.commands:
            verb, text = "ran", "\n".join(tool.commands)
        elif tool.edits:
            verb, text, rest = "edited", ", ".join(tool.edits), [arguments]
        else:
            verb, text = "used", f"{tool.name} {arguments}"
        rest.append(tool.result or "")
    gist = one_line(text[: 4 * _LONGEST_GIST], _LONGEST_GIST)
    parts = [part.strip("\n") for part in (text, *rest) if part.strip()]
    more = "\n\n".join(clipped(part, LONGEST_STEP) for part in parts)
    prefix = "sub-agent: " if step.delegated else ""
    return StepView(at, kind, verb, prefix + gist, "" if more == gist else more)


def _diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Within a hunk, `--- x` is a removed line and not a header."""
    in_hunk = False
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        if in_hunk:
            yield _DIFF_LINES.get(line[:1], "note"), line.removesuffix("\r")
        elif line.startswith("diff "):
            yield "file", line
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "note", line
