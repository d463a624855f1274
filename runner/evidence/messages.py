"""The supervisor's own record of the bus. What the team later does to a file cannot change it."""

import json
from dataclasses import dataclass
from pathlib import Path

from runner.bus.message import Message

SCHEMA = 1


@dataclass(frozen=True)
class Delivery:
    at: float
    """When the supervisor saw it, in Unix seconds."""
    to: str
    message: Message
    by_runner: bool = False
    """The supervisor sent it. Any seat can sign a message with another's name."""

    def to_line(self) -> str:
        fields = self.message.to_json() | {"raw": self.message.raw}
        ours = {"schema": SCHEMA, "at": self.at, "to": self.to, "by_runner": self.by_runner}
        return json.dumps(ours | fields) + "\n"


def read_deliveries(path: Path) -> list[Delivery]:
    """In the order seen. A line torn by a killed run is left out."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file if line.endswith("\n")]
    found = ((row, Message(row["filename"], row["raw"])) for row in rows)
    return [Delivery(row["at"], row["to"], it, bool(row.get("by_runner"))) for row, it in found]
