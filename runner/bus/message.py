"""One message."""

from runner.bus import header, names

LARGEST_MESSAGE = 16 << 20


class Message:
    __slots__ = ("body", "in_reply_to", "name", "priority", "raw", "sender", "subject", "tags")

    def __init__(self, name: str, raw: str) -> None:
        fields, self.body = header.split(raw)
        self.name = name
        self.raw = raw
        self.sender = fields.get("from") or None
        self.subject = fields.get("subject") or None
        self.in_reply_to = fields.get("in-reply-to") or None
        self.priority = fields.get("priority") or None
        self.tags = header.split_list(fields.get("tags"))

    @property
    def ts(self) -> int:
        """Unix milliseconds."""
        return names.timestamp(self.name)

    def is_from(self, agent: str) -> bool:
        """st2's rule: the sender is `agent`, perhaps with a host in front."""
        return self.sender is not None and f".{self.sender}".endswith(f".{agent}")

    def to_json(self, *, body: bool = True) -> dict[str, object]:
        fields: dict[str, object] = {
            "filename": self.name,
            "ts": self.ts,
            "from": self.sender,
            "subject": self.subject,
            "inReplyTo": self.in_reply_to,
            "tags": self.tags,
            "priority": self.priority,
        }
        return fields | {"body": self.body} if body else fields
