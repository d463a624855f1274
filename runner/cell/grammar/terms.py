"""The terms that several grammars are written in: paths, patterns, variables and messages."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from runner.cell.variant import NamedFile
from runner.spec.node import Node, Value

MESSAGE_PROPERTIES = ("from", "to", "subject", "body", "type", "status")
PAYLOAD_TYPES = ("plan", "task", "review", "report", "approval-request", "decision")
MOST = 1_000_000
DRAFT_MARK = (
    "<!-- DRAFT: review this, since it may give the answer away. Then delete this line. -->"
)
"""The first line of a task that was drafted from a commit message."""


@dataclass(frozen=True)
class MessagePattern:
    """Every part that is given must fit."""

    sender: str | None = None
    to: str | None = None
    subject: re.Pattern[str] | None = None
    body: re.Pattern[str] | None = None
    type: str | None = None
    status: str | None = None

    def __str__(self) -> str:
        texts = {"subject": self.subject, "body": self.body}
        parts = {"from": self.sender, "to": self.to, "type": self.type, "status": self.status}
        parts |= {name: f"/{each.pattern}/" for name, each in texts.items() if each}
        return " ".join(f"{name} {value}" for name, value in parts.items() if value) or "at all"


class KnownIds:
    """The ids that a cell's judges may name. A slip in one would make a `never` always pass."""

    def __init__(self, seats: Iterable[str], others: Iterable[str]) -> None:
        self.seats = tuple(seats)
        self.everyone = tuple(dict.fromkeys((*self.seats, *others)))

    def seat(self, node: Node, value: Value) -> str:
        return node.one_of(value, self.seats, "seat")

    def participant(self, node: Node, value: Value) -> str:
        return node.one_of(value, self.everyone, "participant")


def read_message_pattern(node: Node, ids: KnownIds) -> MessagePattern:
    return MessagePattern(
        sender=node.read("from", ids.participant),
        to=node.read("to", ids.participant),
        subject=node.read("subject", pattern),
        body=node.read("body", pattern),
        type=node.read("type", lambda _, value: node.one_of(value, PAYLOAD_TYPES, "type")),
        status=node.option("status"),
    )


def pattern(node: Node, value: Value) -> re.Pattern[str]:
    if not (text := node.string(value)):
        raise node.error("an empty pattern fits anything", "write one, or leave it out")
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise node.error(
            f"`{text}` is not a regular expression: {error}",
            r'put \ before a literal bracket or `*`, in a raw string: #"\("#',
        ) from None


def count_of(node: Node, name: str, default: int, least: int = 0) -> int:
    """The whole number in a property."""
    value = node.props.get(name, default)
    if type(value) is not int or not least <= value <= MOST:
        raise node.error(f"`{name}` takes a whole number from {least} to {MOST:,}")
    return value


def catalog_path(node: Node, written: str) -> str:
    """A path that must stay inside $CATALOG, made relative to it."""
    path = posixpath.normpath(re.sub(r"^\$(CATALOG|\{CATALOG\})(/|$)", "./", node.string(written)))
    if path.startswith(("/", "~")) or path.split("/")[0] == "..":
        raise node.error(
            f"`{written}` is outside the catalog", 'write a path below it, such as "./worker"'
        )
    return path


def command_in(parent: Node) -> str:
    node = parent.required("command")
    if not node.text().strip():
        raise node.error("the command is empty", "write the shell command to run")
    return node.text()


def paths_below(parent: Node, name: str, folder: str) -> tuple[str, ...]:
    """The paths or globs in nodes of this name, written from `folder` and given from $CATALOG."""
    written = ((node, text) for node in parent.all(name) for text in node.texts())
    return tuple(catalog_path(node, _from(folder, text)) for node, text in written)


def _from(folder: str, path: str) -> str:
    return path if path.startswith(("$", "~")) else posixpath.join(folder, path)


def read_env(parent: Node, inherited: Mapping[str, str]) -> dict[str, str]:
    env = dict(inherited)
    if block := parent.optional("env"):
        for node in block.shape(0).children:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", node.name):
                raise node.error(
                    f"{node.name!r} cannot name a variable", "use letters, digits, `_`"
                )
            block.optional(node.name)
            env[node.name] = node.text()
    return env


def relative_file(node: Node) -> NamedFile:
    if not node.text() or node.text().startswith(("/", "~")):
        raise node.error(
            f"`{node.name}` takes a path that is relative to {node.place.path.name}",
            "start it with ./ or ../",
        )
    return NamedFile(node.place.path.parent / node.text(), node.place)
