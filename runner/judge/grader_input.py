"""The evidence as the text that a grader reads, and finding a quote in it."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from runner.cell.grammar.rubric import MOST_EVIDENCE
from runner.harness.transcript import Source, TranscriptStep
from runner.judge.evidence import Evidence
from runner.util.text import one_line, printable

SHORTEST_QUOTE = 8

_LONGEST_ITEM = 6000
_BAR = re.compile(r"^[ \t]*\| ?", re.MULTILINE)


@dataclass(frozen=True)
class GraderInput:
    text: str
    cut: int
    """Characters left out."""

    def holds(self, quote: str) -> bool:
        """Word for word, but for line breaks, spacing and the bars in front of lines."""
        spellings = (_plain(quote), _plain(_BAR.sub("", quote)))
        return any(len(each) >= SHORTEST_QUOTE and each in self._plain for each in spellings)

    @functools.cached_property
    def _plain(self) -> str:
        return _plain(_BAR.sub("", self.text))


def make_grader_input(evidence: Evidence, room: int = MOST_EVIDENCE) -> GraderInput:
    """Short parts are kept whole, and long ones share the room that is left evenly."""
    cutter = _Cutter()
    parts = [(title, "\n".join(lines)) for title, lines in _parts(evidence, cutter)]
    kept: dict[int, str] = {}
    for done, index in enumerate(sorted(range(len(parts)), key=lambda i: len(parts[i][1]))):
        title, body = parts[index]
        share = max(0, room // (len(parts) - done) - len(title) - 100)
        kept[index] = f"## {title}\n{cutter.cut(body, share) or '(nothing)'}\n"
        room -= len(kept[index])
    return GraderInput("\n".join(kept[index] for index in range(len(parts))), cutter.total)


class _Cutter:
    def __init__(self) -> None:
        self.total = 0

    def cut(self, text: str, limit: int) -> str:
        if (over := len(text) - limit) <= 0:
            return text
        self.total += over
        start, end = text[: limit // 2], text[limit // 2 + over :]
        return f"{start}\n[CUT: {over:,} characters are left out here]\n| {end}"

    def item(self, text: str) -> str:
        return self.cut(_barred(text), _LONGEST_ITEM)


def _parts(evidence: Evidence, cutter: _Cutter) -> Iterator[tuple[str, list[str]]]:
    task = [note for note in evidence.notes[:50] if note.delivery.by_runner][:1]
    yield "The task", [_barred(note.delivery.message.body) for note in task]
    yield (
        "Messages, in order",
        [
            f"message {note.number}, from {one_line(note.sender, 60)} to {note.to}:\n"
            + cutter.item(f"{note.delivery.message.subject or ''}\n{note.delivery.message.body}")
            for note in evidence.notes
            if note not in task
        ],
    )
    for each in evidence.trajectories:
        yield f"What {each.seat} did", [text for s in each.steps for text in _step(s, cutter)]
        yield f"The last words of {each.seat}", [_barred(each.report)] if each.report else []
    for repository in evidence.repositories:
        commits = (f"{each.id[:7]} {each.author}: {each.subject}" for each in repository.commits)
        facts = {
            "problem": repository.problem or "",
            "new commits": "\n".join(commits),
            "left uncommitted": "\n".join(repository.uncommitted),
            "diff": repository.diff,
        }
        lines = [f"{name}:\n{_barred(text)}" for name, text in facts.items() if text]
        yield f"Changes to the repository {one_line(repository.path, 100)}", lines


def _step(step: TranscriptStep, cutter: _Cutter) -> Iterator[str]:
    if tool := step.tool:
        given = "\n".join(tool.commands) or json.dumps(tool.arguments, ensure_ascii=False)
        edited = "".join(f"\nedited {path}" for path in tool.edits)
        yield f"called {one_line(tool.name, 60)}:\n{cutter.item(given + edited)}"
        if tool.result:
            yield f"{'which failed' if tool.failed else 'which gave'}:\n{cutter.item(tool.result)}"
    elif step.text:
        yield f"{'was told' if step.source is Source.USER else 'said'}:\n{cutter.item(step.text)}"


def _barred(text: str) -> str:
    """The bar keeps the team's text from passing for a heading, or for the end of the evidence."""
    return "\n".join(f"| {line}" for line in printable(text).strip("\n").split("\n"))


def _plain(text: str) -> str:
    return " ".join(text.split())
