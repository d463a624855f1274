"""The grammar of rules about who told whom."""

from collections.abc import Callable
from dataclasses import dataclass

from runner.cell.grammar import terms
from runner.spec.node import Node


@dataclass(frozen=True)
class Sent:
    message: terms.MessagePattern
    least: int
    most: int | None


@dataclass(frozen=True)
class InOrder:
    messages: tuple[terms.MessagePattern, ...]


@dataclass(frozen=True)
class Threaded:
    message: terms.MessagePattern


@dataclass(frozen=True)
class InboxEmpty:
    boxes: tuple[str, ...]


BusRule = Sent | InOrder | Threaded | InboxEmpty


def _sent(node: Node, ids: terms.KnownIds) -> Sent:
    node.allow().shape(0, *terms.MESSAGE_PROPERTIES, "times", "at-least", "at-most")
    message = terms.read_message_pattern(node, ids)
    if "times" in node.props:
        if "at-least" in node.props or "at-most" in node.props:
            raise node.error("`times` is an exact count", "remove it, or `at-least` and `at-most`")
        return Sent(message, terms.count_of(node, "times", 0), terms.count_of(node, "times", 0))
    most = terms.count_of(node, "at-most", terms.MOST) if "at-most" in node.props else None
    least = terms.count_of(node, "at-least", 1 if most is None else 0)
    if most is None and not least:
        raise node.error("at-least=0 would always pass", "raise it, or add `at-most`")
    if most is not None and least > most:
        raise node.error("`at-least` is above `at-most`, so this could never pass")
    return Sent(message, least, most)


def _message(node: Node, ids: terms.KnownIds) -> terms.MessagePattern:
    return terms.read_message_pattern(node.allow().shape(0, *terms.MESSAGE_PROPERTIES), ids)


def _in_order(node: Node, ids: terms.KnownIds) -> InOrder:
    if len(node.shape(0).allow("sent").children) < 2:
        raise node.error("an order needs two messages", "write in-order { sent ...; sent ...; }")
    return InOrder(tuple(_message(child, ids) for child in node.children))


def _inbox_empty(node: Node, ids: terms.KnownIds) -> InboxEmpty:
    named = tuple(ids.participant(node, each) for each in node.allow().shape(None).args)
    if not (named or ids.seats):
        raise node.error("this cell has no seat, so no inbox")
    return InboxEmpty(named or ids.seats)


READERS: dict[str, Callable[[Node, terms.KnownIds], BusRule]] = {
    "sent": _sent,
    "never-sent": lambda node, ids: Sent(_message(node, ids), 0, 0),
    "in-order": _in_order,
    "threaded": lambda node, ids: Threaded(_message(node, ids)),
    "inbox-empty": _inbox_empty,
}
