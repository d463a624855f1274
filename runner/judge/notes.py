"""Bus messages as judges read them: in order, with their payloads."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from runner.cell.grammar.terms import MessagePattern
from runner.evidence.messages import Delivery
from runner.util.key_shapes import without_secrets
from runner.util.text import one_line

_OPENING = re.compile(r"^[ \t]*```json[ \t]*\r?\n", re.MULTILINE | re.IGNORECASE)
_CLOSING = re.compile(r"^[ \t]*```", re.MULTILINE)
_DEEPEST = 64
Breaches = Iterator[str]


@dataclass(frozen=True, eq=False)
class Note:
    number: int
    """Its place in the supervisor's record, from 1."""
    delivery: Delivery
    sender: str
    """Without any host in front."""
    payload: Mapping[str, Any] = field(default_factory=dict)
    flaw: str | None = None
    """Why its JSON block could not be read."""

    @property
    def to(self) -> str:
        return self.delivery.to

    @property
    def name(self) -> str:
        return self.delivery.message.name

    @property
    def at(self) -> float:
        """For comparing with commands. A busy supervisor may have seen it a little late."""
        return min(self.delivery.at, self.delivery.message.ts / 1000)

    @property
    def type(self) -> str | None:
        return self.word("type") or ("report" if "status" in self.payload else None)

    @property
    def status(self) -> str | None:
        return self.word("status") if self.type == "report" else None

    def word(self, key: str) -> str | None:
        return word(self.payload.get(key))

    def items(self, key: str) -> list[Any]:
        value = self.payload.get(key)
        return value if isinstance(value, list) else []

    def fits(self, wanted: MessagePattern) -> bool:
        message = self.delivery.message
        return (
            wanted.sender in (None, self.sender)
            and wanted.to in (None, self.to)
            and wanted.type in (None, self.type)
            and wanted.status in (None, self.status)
            and (wanted.subject is None or bool(wanted.subject.search(message.subject or "")))
            and (wanted.body is None or bool(wanted.body.search(message.body)))
        )

    def __str__(self) -> str:
        message = self.delivery.message
        about = one_line(without_secrets(message.subject or message.body[:400]), 60)
        return f'#{self.number} {self.name} {one_line(self.sender, 60)} -> {self.to} "{about}"'


def word(value: object) -> str | None:
    """A payload's string, or its whole number as one: phase 1 is phase "1"."""
    return str(value) if type(value) in (str, int) and str(value).strip() else None


def note_of(number: int, delivery: Delivery, known: Sequence[str]) -> Note:
    message = delivery.message
    senders = (each for each in known if message.is_from(each))
    sender = max(senders, key=len, default=message.sender or "nobody")
    try:
        return Note(number, delivery, sender, payload_in(message.body))
    except ValueError as error:
        return Note(number, delivery, sender, flaw=str(error))


def payload_in(body: str) -> dict[str, Any]:
    """The first ```json block, or a body that is one JSON object. Raises ValueError if broken."""
    if opening := _OPENING.search(body):
        closing = _CLOSING.search(body, opening.end())
        text = body[opening.end() : closing.start() if closing else None]
    elif re.match(r'\s*\{\s*"', body):
        text = body
    else:
        return {}
    try:
        payload = json.loads(text, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(payload, dict):
        raise ValueError("it is not an object")
    level: list[Any] = [payload]
    for _ in range(_DEEPEST):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [v for values in inside for v in values if isinstance(v, dict | list)]):
            return payload
    raise ValueError("it is nested too deeply")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


class UnreachedError(Exception):
    """The rule's trigger never occurred."""


class NoEvidenceError(Exception):
    """The rig did not keep what the rule needs. That is no fault of the team's."""


def cite(text: str, *notes: Note) -> str:
    return f"{text} [{'; '.join(map(str, notes))}]"


class DefeatedError(NoEvidenceError):
    """The team's own files are why there is no evidence, so the judge fails."""
