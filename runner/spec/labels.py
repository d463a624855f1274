"""Text that a declaration holds for people: an agent's name and description, and reasons."""

import re
from dataclasses import dataclass

from runner.spec.node import Node

LABELS = {"name": 160, "description": 1000}
"""Each node of a `Presentation`, with the most characters that it takes."""
LONGEST_REASON = 160
"""Bytes."""

_UNCLEAN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_CLEAN = "on one line, with no control character and no blank at either end"


@dataclass(frozen=True)
class Presentation:
    """How an agent is shown. It never affects routing or restarts."""

    name: str | None = None
    description: str | None = None


def read_presentation(agent: Node) -> Presentation:
    for field in LABELS:
        if (node := agent.optional(field)) and (problem := label_problem(field, node.text())):
            raise node.error(problem)
    return Presentation(agent.text_of("name"), agent.text_of("description"))


def label_problem(field: str, text: str) -> str | None:
    """Why `text` cannot be a `name` or a `description`, if it cannot."""
    if _is_clean(text) and len(text) <= LABELS[field]:
        return None
    return f"`{field}` must be 1..{LABELS[field]} characters {_CLEAN}"


def reason_problem(text: str) -> str | None:
    if _is_clean(text) and len(text.encode()) <= LONGEST_REASON:
        return None
    return f"`reason` must be 1..{LONGEST_REASON} UTF-8 bytes {_CLEAN}"


def _is_clean(text: str) -> bool:
    return bool(text) and text == text.strip() and not _UNCLEAN.search(text)
