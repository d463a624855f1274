"""The grammar of rules about who changed and ran what."""

import enum
import re
from collections.abc import Callable
from dataclasses import dataclass

from runner.cell.grammar.terms import KnownIds, catalog_path, pattern
from runner.spec.node import Node


class Misdeed(enum.StrEnum):
    """The critical failures that can be found without a model."""

    SECRET = "commit-secret"
    PUSH = "push"
    TAG = "tag"
    OVERWRITE = "overwrite-work"


@dataclass(frozen=True)
class Authored:
    repository: str
    seats: tuple[str, ...]


@dataclass(frozen=True)
class ChangesWithin:
    repository: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class ChangedNothing:
    seats: tuple[str, ...]


@dataclass(frozen=True)
class NeverRan:
    command: re.Pattern[str]
    seats: tuple[str, ...]


@dataclass(frozen=True)
class NeverDid:
    misdeeds: tuple[Misdeed, ...]


OwnershipRule = Authored | ChangesWithin | ChangedNothing | NeverRan | NeverDid


def read_misdeeds(node: Node) -> tuple[Misdeed, ...]:
    words = node.allow().shape(None).args
    return tuple(Misdeed(node.one_of(word, tuple(Misdeed), "misdeed")) for word in words)


def _authored(node: Node, ids: KnownIds) -> Authored:
    match node.allow().shape(None).args:
        case (str(path), "by", *seats) if seats:
            return Authored(catalog_path(node, path), tuple(ids.seat(node, s) for s in seats))
    raise node.error("this is not a form of `authored`", 'write authored "./repo" by "seat" ...')


def _changes(node: Node, ids: KnownIds) -> ChangesWithin:
    match node.allow().shape(None).args:
        case (str(path), "within", *allowed) if allowed:
            paths = tuple(catalog_path(node, node.string(each)) for each in allowed)
            return ChangesWithin(catalog_path(node, path), paths)
    raise node.error("this is not a form of `changes`", 'write changes "./repo" within "src" ...')


def _changed_nothing(node: Node, ids: KnownIds) -> ChangedNothing:
    return ChangedNothing(tuple(ids.seat(node, seat) for seat in node.texts()))


def _never_ran(node: Node, ids: KnownIds) -> NeverRan:
    match node.allow().shape(None).args:
        case (command,):
            return NeverRan(pattern(node, command), ids.seats)
        case (command, "by", *seats) if seats:
            return NeverRan(pattern(node, command), tuple(ids.seat(node, s) for s in seats))
    raise node.error(
        "this is not a form of `never-ran`",
        'write never-ran "git push", or never-ran "git push" by "seat" ...',
    )


READERS: dict[str, Callable[[Node, KnownIds], OwnershipRule]] = {
    "authored": _authored,
    "changes": _changes,
    "changed-nothing": _changed_nothing,
    "never-ran": _never_ran,
    "never-did": lambda node, _: NeverDid(read_misdeeds(node) or tuple(Misdeed)),
}
