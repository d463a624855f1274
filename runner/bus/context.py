"""What an agent writes down to outlive its own memory: `now.md` and its decisions."""

import os
import time

from runner.bus import names
from runner.bus.box import Box, read_all
from runner.bus.message import LARGEST_MESSAGE
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import read_regular, write_atomic
from runner.util.text import decode


def read_now(box: Box, fresh_within: float | None = None) -> str:
    """Empty if there is none, or it is older than `fresh_within` seconds."""
    path = os.path.join(box.context, "now.md")
    try:
        if fresh_within is not None and time.time() - os.stat(path).st_mtime > fresh_within:
            return ""
        return decode(read_regular(path, LARGEST_MESSAGE))
    except OSError:
        return ""


def write_now(box: Box, content: bytes) -> None:
    os.makedirs(box.context, exist_ok=True)
    write_atomic(os.path.join(box.context, "now.md"), content)


def decisions(box: Box) -> list[str]:
    folder = os.path.join(box.context, "decisions")
    return [entry.raw.strip() for entry in read_all(folder, names.names_in(folder))]


def append_decision(box: Box, decision: str, why: str) -> str:
    for flag, text in (("--decision", decision), ("--why", why)):
        if len(text.strip().splitlines()) != 1:
            raise UserError(f"{flag} must be one line, and not empty")
    decision, why = (text.strip().removesuffix(".") for text in (decision, why))
    line = f"- {iso_time()} {decision}. why: {why}.\n"
    return names.publish(os.path.join(box.context, "decisions"), line)
