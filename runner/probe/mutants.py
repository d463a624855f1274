"""Wrong worlds made from the rehearsal's own result, each by taking one thing away."""

import os
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from runner.bus.box import Box
from runner.cell.model import Cell
from runner.evidence.folder import RunFolder
from runner.evidence.messages import Delivery, read_deliveries
from runner.judge.suite.copy import is_replaced
from runner.probe.exiting import early_exits
from runner.probe.history import Checkout, TeamHistory, ask, read_history
from runner.probe.likeness import LARGEST_TEXT, entries
from runner.probe.reverting import reverts

STRANGER = "someone-else"

_LONGEST_DIFF = 60
_COMMIT_ID = re.compile(rb"(?<![0-9a-f])[0-9a-f]{7,64}")

T = TypeVar("T")


class Mutant(Protocol):
    @property
    def name(self) -> str: ...

    def apply(self, messages: Path, /) -> tuple[str, dict[str, str]]:
        """Change the world and the record of its bus. Gives a diff, and new commit ids by old."""


@dataclass(frozen=True)
class Uncommit:
    checkout: Checkout
    name: str

    def apply(self, _: Path) -> tuple[str, dict[str, str]]:
        folder, base = self.checkout.folder, self.checkout.base
        subjects = ask(folder, "log", "--format=-commit: %s", f"{base}..HEAD" if base else "HEAD")
        if base:
            ask(folder, "reset", "-q", base)
        else:
            ask(folder, "update-ref", "-d", "HEAD")
            ask(folder, "read-tree", "--empty")
        return subjects, {}


@dataclass(frozen=True)
class Reauthor:
    history: TeamHistory
    family: tuple[Path, ...]
    name: str

    def apply(self, _: Path) -> tuple[str, dict[str, str]]:
        people = re.compile(r"(?m)^(author|committer) (.*?) ?<[^>\n]*>")
        authors: set[str] = set()

        def edit(_repository: Path, _commit: str, header: str) -> str:
            authors.update(name for role, name in people.findall(header) if role == "author")
            return people.sub(rf"\1 {STRANGER} <{STRANGER}@cellrun.invalid>", header)

        renamed = self.history.rewrite(self.family, edit)
        lines = [*(f"-author: {name}" for name in sorted(authors)), f"+author: {STRANGER}"]
        return "\n".join(lines), renamed


@dataclass(frozen=True)
class Drop:
    box: Box
    delivery: Delivery
    name: str

    def apply(self, messages: Path) -> tuple[str, dict[str, str]]:
        to, message = self.delivery.to, self.delivery.message
        for folder in (self.box.inbox, self.box.archive):
            Path(folder, message.name).unlink(missing_ok=True)
        rest = [
            d for d in read_deliveries(messages) if (d.to, d.message.name) != (to, message.name)
        ]
        messages.write_text("".join(each.to_line() for each in rest), encoding="utf-8")
        return "\n".join(f"-{line}" for line in (f"to: {to}", *message.raw.splitlines())), {}


@dataclass(frozen=True)
class Mutation:
    """What can be taken from one world. It holds the world's path, where each copy is restored."""

    world: Path
    history: TeamHistory
    mail: tuple[Path, ...]
    changes: tuple[Mutant, ...]

    def make(self, change: Mutant, run: RunFolder) -> str:
        """Apply a change to a fresh copy of the world, and give its diff."""
        diff, renamed = change.apply(run.messages)
        if renamed:
            # Else a judge would fail an answer for naming a lost commit, and hide a blind spot.
            mentioning = (*self._outside_git(), run.messages, *entries(run.transcripts))
            _rename_commits(mentioning, renamed)
        lines = diff.split("\n")
        cut = [f"({len(lines) - _LONGEST_DIFF} more lines)"] if len(lines) > _LONGEST_DIFF else []
        return "\n".join([*lines[:_LONGEST_DIFF], *cut])

    def _outside_git(self) -> Iterator[Path]:
        yield from (path for path in entries(self.world) if not self.history.around(path))
        yield from (path for folder in self.mail for path in entries(folder))


def find_mutation(cell: Cell, world: Path, start: Path, run: RunFolder) -> Mutation:
    world, start = world.resolve(), start.resolve()
    history, deliveries = read_history(world, start), read_deliveries(run.messages)
    owners = {*(seat.id for seat in cell.seats), *(each.to for each in deliveries)}
    boxes = [Box.flat(world, owner) for owner in sorted(owners)]
    mail = tuple(Path(part) for box in boxes for part in (box.inbox, box.archive, box.status))
    taken_back = [
        each
        for each in reverts(world, start, history, mail)
        if not any(is_replaced(tests, each.shown) for _, tests in cell.test_judges())
    ]
    changes = (
        *taken_back,
        *early_exits(taken_back),
        *_of_commits(world, history),
        *_drops(cell, world, deliveries),
    )
    return Mutation(world, history, mail, changes)


def sample(changes: Sequence[T], most: int, seed: int) -> list[T]:
    """Kinds take turns, so that a thousand changed files do not crowd out the one commit."""
    chance = random.Random(seed)
    kinds: dict[type, list[int]] = {}
    for index, change in enumerate(changes):
        kinds.setdefault(type(change), []).append(index)
    turns = [
        (turn, chance.random(), index)
        for kind in kinds.values()
        for turn, index in enumerate(chance.sample(kind, len(kind)))
    ]
    return [changes[index] for index in sorted(index for _, _, index in sorted(turns)[:most])]


def _of_commits(world: Path, history: TeamHistory) -> Iterator[Mutant]:
    families = set()
    for checkout in history.checkouts:
        shown, family = checkout.folder.relative_to(world), history.family(checkout.repository)
        if checkout.head != checkout.base:
            yield Uncommit(checkout, f"leave {shown} uncommitted")
        if history.made[checkout.repository] and family not in families:
            families.add(family)
            yield Reauthor(history, family, f"change the author in {shown}")


def _drops(cell: Cell, world: Path, deliveries: Sequence[Delivery]) -> Iterator[Mutant]:
    """What the requester says is the cell's own doing, and not the team's."""
    for number, delivery in enumerate(deliveries, 1):
        if (sender := delivery.message.sender) != cell.requester:
            name = f"drop message {number}, {sender} to {delivery.to}"
            yield Drop(Box.flat(world, delivery.to), delivery, name)


def _rename_commits(paths: Sequence[Path], renamed: Mapping[str, str]) -> None:
    by_start = {old[:7].encode(): (old.encode(), new.encode()) for old, new in renamed.items()}

    def rename(found: re.Match[bytes]) -> bytes:
        old, new = by_start.get(found[0][:7], (b"", b""))
        return new[: len(found[0])] if old.startswith(found[0]) else found[0]

    for path in paths:
        if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK | os.W_OK):
            continue
        status = path.stat()
        if status.st_size <= LARGEST_TEXT or path.suffix == ".jsonl":
            before = path.read_bytes()
            if (after := _COMMIT_ID.sub(rename, before)) != before:
                path.write_bytes(after)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
