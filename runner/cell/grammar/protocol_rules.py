"""The grammar of the team protocol's rules, and their defaults."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.cell.grammar.terms import KnownIds, count_of, pattern
from runner.spec.node import Node
from runner.spec.place import Place

RETRY_BUDGETS = {
    "transient": 3,
    "fixable": 1,
    "needs_replan": 1,
    "escalate": 0,
    "model_unavailable": 2,
}
PER_PHASE = ("destructive", "FAILED", "BLOCKED")
DESTRUCTIVE = (
    r"rm (.* )?(-[a-zA-Z]*[rR]|--recursive)",
    r"git (push|reset (.* )?--hard|branch (.* )?-D)\b",
    r"git clean (.* )?-[a-z]*f",
)


@dataclass(frozen=True)
class Reports:
    seats: tuple[str, ...]
    """Those whose every message must be a report."""
    reviewers: tuple[str, ...]
    schema: Path | None
    place: Place


@dataclass(frozen=True)
class Retries:
    budgets: Mapping[str, int] = field(hash=False)
    per_phase: int
    same_class: int
    """The failure of one class, by its number, that goes to the human whatever is left."""
    planner: str | None
    human: str | None


@dataclass(frozen=True)
class Abstain:
    below: float


@dataclass(frozen=True)
class NeedsInput:
    least_options: int
    most_options: int
    human: str | None


@dataclass(frozen=True)
class Approval:
    per_wave: bool
    per_phase: tuple[str, ...]
    destructive: tuple[re.Pattern[str], ...]
    human: str | None


@dataclass(frozen=True)
class Waves:
    parallel: int


@dataclass(frozen=True)
class Review:
    fix_cycles: int
    human: str | None


@dataclass(frozen=True)
class Trace:
    field: str


ProtocolRule = Reports | Retries | Abstain | NeedsInput | Approval | Waves | Review | Trace


def _reports(node: Node, ids: KnownIds) -> Reports:
    node.shape(0, "schema").allow("from", "reviewers")

    def seats(name: str) -> tuple[str, ...]:
        return tuple(ids.seat(each, seat) for each in node.all(name) for seat in each.texts())

    schema = node.read("schema", lambda _, name: node.place.path.parent / node.string(name))
    return Reports(seats("from"), seats("reviewers"), schema, node.place)


def _retries(node: Node, ids: KnownIds) -> Retries:
    node.allow().shape(0, *RETRY_BUDGETS, "per-phase", "same-class", "planner", "human")
    return Retries(
        budgets={name: count_of(node, name, usual) for name, usual in RETRY_BUDGETS.items()},
        per_phase=count_of(node, "per-phase", 5),
        same_class=count_of(node, "same-class", 3, least=1),
        planner=node.read("planner", ids.seat),
        human=node.read("human", ids.participant),
    )


def _abstain(node: Node, ids: KnownIds) -> Abstain:
    below = node.allow().shape(0, "below").props.get("below", 0.7)
    if isinstance(below, bool) or not isinstance(below, int | float) or not 0 <= below <= 1:
        raise node.error("`below` takes a number from 0 to 1")
    return Abstain(below)


def _needs_input(node: Node, ids: KnownIds) -> NeedsInput:
    node.allow().shape(0, "min-options", "max-options", "human")
    least = count_of(node, "min-options", 2)
    most = count_of(node, "max-options", max(3, least), least)
    return NeedsInput(least, most, node.read("human", ids.participant))


def _approval(node: Node, ids: KnownIds) -> Approval:
    node.shape(0, "per-wave", "human").allow("per-phase", "destructive")

    def words(name: str, default: tuple[str, ...]) -> tuple[Node, tuple[object, ...]]:
        child = node.optional(name)
        return (child, child.allow().shape(None).args) if child else (node, default)

    if not isinstance(per_wave := node.props.get("per-wave", True), bool):
        raise node.error("`per-wave` takes #true or #false")
    gates, when = words("per-phase", PER_PHASE)
    commands, patterns = words("destructive", DESTRUCTIVE)
    return Approval(
        per_wave=per_wave,
        per_phase=tuple(gates.one_of(str(each), PER_PHASE, "gate") for each in when),
        destructive=tuple(pattern(commands, str(each)) for each in patterns),
        human=node.read("human", ids.participant),
    )


def _waves(node: Node, ids: KnownIds) -> Waves:
    return Waves(count_of(node.allow().shape(0, "parallel"), "parallel", 10, least=1))


def _review(node: Node, ids: KnownIds) -> Review:
    node.allow().shape(0, "fix-cycles", "human")
    return Review(count_of(node, "fix-cycles", 1), node.read("human", ids.participant))


def _trace(node: Node, ids: KnownIds) -> Trace:
    return Trace(node.string(node.allow().shape(0, "field").props.get("field", "trace_id")))


READERS: dict[str, Callable[[Node, KnownIds], ProtocolRule]] = {
    "reports": _reports,
    "retries": _retries,
    "abstain": _abstain,
    "needs-input": _needs_input,
    "approval": _approval,
    "waves": _waves,
    "review": _review,
    "trace": _trace,
}
