"""From a run's messages and changes to a script for each model seat. templates/replay.sh runs them.

A seat does again what it did, in the same order, each time that it has had the same messages.
What agents wrote goes into files of its own, or is quoted: none of it is ever run.
"""

import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from runner.authoring.changes import Person, TeamChanges, TeamCommit
from runner.bus.names import is_id
from runner.cell.model import Cell
from runner.evidence.messages import Delivery

_SHORT_ID = 12
_CRASH_REPORTER = "st2"


@dataclass(frozen=True)
class TeamRecord:
    """What a run's team did."""

    cell: Cell
    model_seats: Sequence[str]
    deliveries: Sequence[Delivery]
    archived: Collection[str]
    """The names of the messages that ended in an archive."""
    changes: TeamChanges
    catalog: str


@dataclass
class Playbook:
    scripts: dict[str, list[str]] = field(default_factory=dict)
    """Each seat's lines."""
    texts: dict[str, bytes] = field(default_factory=dict)
    copies: dict[str, Path] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    gaps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Line:
    at: float
    seat: str
    text: str


def write_playbook(played: TeamRecord) -> Playbook:
    book = Playbook(gaps=list(played.changes.gaps))
    lines = [*_git_lines(played, book), *_file_lines(played, book), *_bus_lines(played, book)]
    if any(each.message.sender == _CRASH_REPORTER for each in played.deliveries):
        book.gaps.append(
            "whatever made a seat crash: if it no longer does, "
            f"delete the lines that await and archive the reports of {_CRASH_REPORTER}"
        )
    for line in sorted(lines, key=lambda line: line.at):
        book.scripts.setdefault(line.seat, []).append(line.text)
    return book


def shell_word(text: str) -> str:
    """One word on one line, whatever bytes it holds."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text) if byte) + "'"


def _once(*words: object) -> str:
    return " ".join(["once", *(shell_word(str(word)) for word in words)])


def _portable(text: str, played: TeamRecord) -> str:
    """Without the path of that run's catalog, and without what a shell variable cannot hold."""
    return text.replace(played.catalog, "$CATALOG").replace("\0", "")


def _bus_lines(played: TeamRecord, book: Playbook) -> Iterator[_Line]:
    between: Counter[tuple[str, str]] = Counter()
    known: dict[str, tuple[str, str, int]] = {}
    for delivery in sorted(played.deliveries, key=lambda each: each.message.name):
        message, to, sender = delivery.message, delivery.to, delivery.message.sender or ""
        if not is_id(sender):
            continue
        between[to, sender] += 1
        known[message.name], at = (to, sender, between[to, sender]), message.ts / 1000
        if sender in played.model_seats:
            book.counts["message"] += 1
            number = book.counts["message"]
            body = _portable(message.body, played)
            book.texts[f"messages/{number}.md"] = body.encode(errors="replace")
            subject = _portable(message.subject or "", played)
            answered = known.get(message.in_reply_to or "")
            options = (
                *(("subject", subject) if subject else ()),
                *(("tags", ",".join(message.tags)) if message.tags else ()),
                *(("answering", *answered) if answered else ()),
            )
            yield _Line(at, sender, _once("send", to, number, *options))
        if to in played.model_seats:
            yield _Line(at, to, "\n" + _once("await", sender, between[to, sender]))
            if message.name in played.archived:
                yield _Line(at, to, _once("archive", sender, between[to, sender]))


def _git_lines(played: TeamRecord, book: Playbook) -> Iterator[_Line]:
    changes, scripted = played.changes, _script_seats(played)
    commits = sorted(changes.commits.values(), key=lambda commit: commit.at)
    makers = {c.id: _maker(c, played) for c in commits if c.committer.name not in scripted}
    numbers = {commit: number for number, commit in enumerate(makers, 1)}
    book.counts["commit"] = len(numbers)
    for commit in (changes.commits[each] for each in makers):
        number, seat = numbers[commit.id], makers[commit.id]
        book.texts[f"commits/{number}.txt"] = os.fsencode(_portable(commit.message, played))
        book.texts[f"commits/{number}.patch"] = commit.patch
        parents = [
            numbers.get(each) or f"{each[:_SHORT_ID]}/{changes.trees[each][:_SHORT_ID]}"
            for each in commit.parents
        ]
        people = (("AUTHOR", commit.author), ("COMMITTER", commit.committer))
        names = "".join(_identity(role, person) for role, person in people if person.name != seat)
        line = _once("commit", commit.place, number, commit.id, *parents)
        yield _Line(commit.at, seat, names + line)
    for move in (move for move in changes.moves if move.commit in makers):
        commit, owners = changes.commits[move.commit], _owners(move.place, played)
        fetched = move.place != commit.place and len(owners) == 1 and owners[0] not in scripted
        checkout = ["checkout"] if move.checked_out else []
        line = _once("point", move.place, move.ref, numbers[commit.id], *checkout)
        yield _Line(move.at, owners[0] if fetched else makers[commit.id], line)


def _file_lines(played: TeamRecord, book: Playbook) -> Iterator[_Line]:
    scripted = _script_seats(played)
    for written in played.changes.written:
        owners = _owners(written.place, played) or [*played.model_seats, *scripted]
        if scripted.intersection(owners):
            book.gaps.append(f"{written.place}, which a script may have written")
            continue
        book.counts["uncommitted file"] += 1
        number = book.counts["uncommitted file"]
        book.copies[f"files/{number}"] = written.source
        seat = _next_to_speak(owners, written.at, played)
        yield _Line(written.at, seat, _once("put", number, written.place))


def _maker(commit: TeamCommit, played: TeamRecord) -> str:
    """A seat commits under its own id, unless the repository or the seat sets another name."""
    if commit.committer.name in played.model_seats:
        return commit.committer.name
    owners = [seat for seat in _owners(commit.place, played) if seat in played.model_seats]
    return _next_to_speak(owners or played.model_seats, commit.at, played)


def _owners(place: str, played: TeamRecord) -> list[str]:
    """The seats whose workspace is the nearest around a place."""
    workspaces = {
        seat.id: PurePath(re.sub(r"^\$\{?CATALOG\}?", ".", seat.workspace))
        for seat in played.cell.seats
    }
    around = {seat: top for seat, top in workspaces.items() if PurePath(place).is_relative_to(top)}
    nearest = max(around.values(), key=lambda top: len(top.parts), default=None)
    return [seat for seat, top in around.items() if top == nearest]


def _next_to_speak(seats: Sequence[str], at: float, played: TeamRecord) -> str:
    """Whoever does a thing is most likely the next to report."""
    later = (each.message for each in played.deliveries if each.message.ts / 1000 >= at)
    return next((str(message.sender) for message in later if message.sender in seats), seats[0])


def _script_seats(played: TeamRecord) -> set[str]:
    return {seat.id for seat in played.cell.seats}.difference(played.model_seats)


def _identity(role: str, person: Person) -> str:
    return f"GIT_{role}_NAME={shell_word(person.name)} GIT_{role}_EMAIL={shell_word(person.email)} "
