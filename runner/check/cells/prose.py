"""Reading what a prompt or a persona tells a model to do. These are patterns for English."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from runner.harness.base import Launch
from runner.harness.table import HARNESSES
from runner.cell.launches import DENIAL, clause_before

_NEAR = r"[^.;!?]{0,60}?"
_MAIL = r"\b(?:inbox|st2 message|mailbox|the bus|(?:new|unread|your) (?:mail|messages))\b"
_DRAIN = re.compile(
    rf"\b(?:drain|check|read|process|empty|list|handle|work through){_NEAR}{_MAIL}|st2 message ls"
    rf"|{_MAIL}{_NEAR}\bdrain",
    re.IGNORECASE,
)
_STAND_BY = re.compile(
    r"\bstand(?:s|ing)?[\s-]?by\b|\b(?:end|finish)\s+(?:your|the)\s+turn\b|\b(?:go|stay)\s+idle\b"
    rf"|\b(?:a?wait|idle|sleep|stop){_NEAR}(?:\bDING|\bwoken\b|\bwakes?\b)",
    re.IGNORECASE,
)
_AGAIN = (
    r"(?:\bevery\s+(?:\d+\s*|few\s+|couple of\s+|\w+\s+)?(?:s|secs?|seconds?|mins?|minutes?)\b"
    r"|\b(?:periodically|repeatedly|regularly|continuously|in a loop)\b)"
)
_POLL = re.compile(
    rf"\bpoll(?:ing)?\s+(?:[\w`'$-]+\s+){{0,3}}?`?{_MAIL}|\bpoll(?:ing)?\s+for\s+(?:\w+\s+)?"
    r"(?:messages?|mail|repl(?:y|ies)|DINGs?)\b"
    rf"|\b(?:re-?)?(?:check|drain|read|list|run|look)\w*\s{_NEAR}{_MAIL}[^.;!?,]{{0,40}}?{_AGAIN}"
    rf"|{_AGAIN},?\s+(?:re-?)?(?:check|drain|read|list|run|look){_NEAR}{_MAIL}"
    rf"|\bkeep\s+(?:checking|polling|draining|listing){_NEAR}{_MAIL}"
    r"|\b(?:while|until)\s[^\n]{0,120}st2 message ls[^\n]{0,120}\bsleep\s+\d",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"(?i)\W*(?:is|are|would be)\s+(?:not|never|forbidden|unnecessary|wrong)"
)



def teaches_a_drain(text: str) -> bool:
    return bool(_DRAIN.search(text))


def teaches_standing_by(text: str) -> bool:
    return bool(_STAND_BY.search(text))


def orders_to_poll(text: str) -> Iterator[re.Match[str]]:
    for found in _POLL.finditer(text):
        denied = DENIAL.search(clause_before(text, found.start()) + found[0])
        if not denied and not _DENIED_AFTER.match(text, found.end()):
            yield found






