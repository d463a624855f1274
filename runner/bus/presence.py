"""An agent's status word."""

import os
import time

from runner.bus.box import Box
from runner.util.errors import UserError, suggestion
from runner.util.files import read_or_empty, write_atomic
from runner.util.text import decode

SETTABLE = ("offline", "available", "busy", "away", "dnd")
UNKNOWN = "unknown"
STALE_AFTER = 15 * 60


def read_status(box: Box) -> str:
    """The word in effect: `unknown` once the file is stale, `offline` if missing or invalid."""
    try:
        if time.time() - os.stat(box.status).st_mtime >= STALE_AFTER:
            return UNKNOWN
    except OSError:
        return "offline"
    return _written(box) or "offline"


def set_status(box: Box, word: str) -> None:
    if word not in SETTABLE:
        raise UserError(f"{word!r} is not a status that can be set", suggestion(word, SETTABLE))
    os.makedirs(box.folder, exist_ok=True)
    write_atomic(box.status, f"{word}\n")


def renew(box: Box) -> None:
    """Keep a live agent from going stale. `dnd` is left to age, so that it cannot hold for ever."""
    if not os.path.lexists(box.status):
        set_status(box, "available")
    elif _written(box) not in (None, "dnd"):
        os.utime(box.status)


def _written(box: Box) -> str | None:
    word = decode(read_or_empty(box.status, 256)).partition("\n")[0].strip()
    return word if word in SETTABLE else None
