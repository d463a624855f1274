"""The line that is typed into a seat."""

import re

from runner.bus.message import Message
from runner.bus.names import short_id
from runner.util.text import one_line

BACKLOG = "[DING] unread st2 messages remain; check your inbox"

# `@file` attaches a file and `$name` loads a skill. Their full-width twins do neither.
_MENTION = re.compile(r"(?<![A-Za-z0-9])(?:@|\$(?=[A-Za-z_]))")
_TWINS = {"@": "\uff20", "$": "\uff04"}


def notice_for(message: Message) -> str:
    """The fixed start and end keep a sender's text from making a command or opening a popup."""
    subject = _inert(message.subject, 160) or "(no subject)"
    sender = _inert(message.sender, 80) or "unknown"
    return (
        f"[DING] new st2 message: [id:{short_id(message.name)}] {subject} (from {sender}); "
        "check your inbox"
    )


def _inert(text: str | None, limit: int) -> str:
    return _MENTION.sub(lambda found: _TWINS[found[0]], one_line(text or "", limit))
