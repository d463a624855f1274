"""Following `in-reply-to` across boxes."""

from runner.bus.box import Box
from runner.bus.message import Message


def thread(boxes: list[Box], name: str) -> list[tuple[int, Message]]:
    """The whole conversation around a message, depth first, with each message's depth."""
    known = {each.name: each for box in boxes for each in (*box.unread(), *box.archived())}
    if name not in known:
        return []
    climbed = {name}
    while (parent := known[name].in_reply_to) in known and parent and parent not in climbed:
        name = parent
        climbed.add(name)
    replies: dict[str | None, list[str]] = {}
    for reply in sorted(known, reverse=True):
        replies.setdefault(known[reply].in_reply_to, []).append(reply)
    rows = []
    pending = [(0, name)]
    while pending:
        depth, current = pending.pop()
        rows.append((depth, known[current]))
        pending += [(depth + 1, reply) for reply in replies.get(current, ()) if reply != name]
    return rows
