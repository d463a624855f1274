"""One agent's place on the bus, and the messages in it."""

from __future__ import annotations

import os

from runner.bus import header, names
from runner.bus.message import LARGEST_MESSAGE, Message
from runner.util.errors import UserError
from runner.util.files import read_regular


class Box:
    """A flat box holds everything in `<root>/<id>`. A declared one uses `resources/` below it."""

    __slots__ = ("archive", "context", "declared", "folder", "id", "inbox", "links", "status")

    def __init__(self, agent: str, folder: str, *, declared: bool = False) -> None:
        base = os.path.join(folder, "resources") if declared else folder
        self.id = agent
        self.folder = folder
        self.declared = declared
        self.status = os.path.join(folder, "status")
        self.inbox = os.path.join(base, "inbox")
        self.archive = os.path.join(base, "archive")
        self.context = os.path.join(base, "context")
        self.links = os.path.join(base, "links")

    @classmethod
    def flat(cls, root: str | os.PathLike[str], agent: str) -> Box:
        return cls(agent, os.path.join(root, names.checked_id(agent)))

    def create(self) -> None:
        os.makedirs(self.inbox, exist_ok=True)
        os.makedirs(self.archive, exist_ok=True)

    def deliver(
        self,
        sender: str,
        body: str,
        *,
        subject: str | None = None,
        in_reply_to: str | None = None,
        tags: list[str] | None = None,
    ) -> str:
        """Put a message in the inbox, and return its file name."""
        fields = {
            "from": names.checked_id(sender),
            "subject": subject,
            "in-reply-to": in_reply_to,
            "tags": ", ".join(tags or ()),
        }
        content = header.compose(fields, body)
        if len(content.encode(errors="replace")) > LARGEST_MESSAGE:
            raise UserError(
                f"the message is over the limit of {LARGEST_MESSAGE >> 20} MiB",
                "write the content to a file and send its path",
            )
        self.create()
        return names.publish(self.inbox, content)

    def unread_names(self, besides: set[str] | None = None) -> list[str]:
        """Oldest first. A name that is also in the archive has been handled."""
        found = names.names_in(self.inbox, besides)
        return [name for name in found if not os.path.lexists(f"{self.archive}/{name}")]

    def unread(self) -> list[Message]:
        """List the inbox, and delete from it the copies of messages that are archived."""
        everything, unread = names.names_in(self.inbox), self.unread_names()
        for name in set(everything).difference(unread):
            self.put_away(name)
        return read_all(self.inbox, unread)

    def archived(self) -> list[Message]:
        return read_all(self.archive, names.names_in(self.archive))

    def find(self, name: str, *, archive_first: bool = False) -> Message:
        """A message in either folder, by its file name or by the short id that a DING shows."""
        name = self._full_name(name)
        folders = (self.archive, self.inbox) if archive_first else (self.inbox, self.archive)
        # The archive is read last too, in case the message moves there between two looks.
        for folder in (*folders, self.archive):
            if message := read(folder, name):
                return message
        raise self._missing(name)

    def put_away(self, name: str) -> None:
        """Move a message to the archive, never overwriting one that is there."""
        name = self._full_name(name)
        source, target = f"{self.inbox}/{name}", f"{self.archive}/{name}"
        try:
            if os.path.lexists(target):
                os.unlink(source)
            elif os.path.lexists(source):
                os.makedirs(self.archive, exist_ok=True)
                os.rename(source, target)
        except FileNotFoundError:
            pass
        if not os.path.lexists(target):
            raise self._missing(name)

    def _full_name(self, written: str) -> str:
        for name in (written, f"{written}.md"):
            if names.is_name(name):
                return name
        everything = {*names.names_in(self.inbox), *names.names_in(self.archive)}
        matches = [name for name in everything if names.short_id(name) == written]
        if len(matches) != 1:
            raise self._missing(written)
        return matches[0]

    def _missing(self, name: str) -> UserError:
        return UserError(
            f"no message {name!r} in the inbox or archive of {self.id}",
            "`st2 message ls` lists the file names",
        )


def read(folder: str, name: str) -> Message | None:
    """None if the file has gone, or is not a plain file."""
    try:
        data = read_regular(os.path.join(folder, name), LARGEST_MESSAGE)
    except OSError:
        return None
    return Message(name, data.decode(errors="replace"))


def read_all(folder: str, wanted: list[str]) -> list[Message]:
    return [message for name in wanted if (message := read(folder, name))]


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
