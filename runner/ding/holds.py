"""The note that a `ding` task leaves beside its agent's box while it holds a notice back."""

import contextlib
import os

from runner.bus.box import Box
from runner.util.files import read_or_empty, write_atomic
from runner.util.text import one_line

_NOTE = ".ding-held"


def note_hold(box: Box, why: str | None) -> None:
    """None takes the note away. A note that cannot be written must not stop the notices."""
    with contextlib.suppress(OSError):
        if why:
            write_atomic(os.path.join(box.folder, _NOTE), why)
        else:
            os.unlink(os.path.join(box.folder, _NOTE))


def noted_hold(box: Box) -> str | None:
    why = read_or_empty(os.path.join(box.folder, _NOTE), 1000).decode(errors="replace")
    return one_line(why) if why and box.unread_names() else None
