"""The grammar of a scripted human: a participant that replies by pattern."""

import enum
from dataclasses import dataclass

from runner.cell.grammar import terms
from runner.spec.node import Node
from runner.spec.place import Place

MOST_REPLIES = 100
"""For each line of a script, so that a human and a polite seat cannot thank each other for ever."""


class Act(enum.StrEnum):
    ANSWER = "answer"
    APPROVE = "approve"
    DENY = "deny"


@dataclass(frozen=True)
class Response:
    act: Act
    message: terms.MessagePattern
    text: str
    times: int


@dataclass(frozen=True)
class Human:
    id: str
    responses: tuple[Response, ...]
    place: Place


def read_human(node: Node, ids: terms.KnownIds) -> Human:
    if not node.allow(*Act).children:
        raise node.error("this human never replies", "add `answer`, `approve` or `deny`")
    return Human(node.label(), tuple(_response(each, ids) for each in node.children), node.place)


def _response(node: Node, ids: terms.KnownIds) -> Response:
    act = Act(node.allow().name)
    properties = [name for name in (*terms.MESSAGE_PROPERTIES, "times") if name != "to"]
    node.shape(1 if node.args or act is Act.ANSWER else 0, *properties)
    usual = "Approved." if act is Act.APPROVE else "Denied."
    text = node.string(node.args[0]) if node.args else usual
    if not text.strip():
        raise node.error("the reply is empty", "write what the human says")
    times = terms.count_of(node, "times", MOST_REPLIES, least=1)
    return Response(act, terms.read_message_pattern(node, ids), text, times)
