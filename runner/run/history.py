"""Reading a run's event log back."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator

from runner.evidence.events import Event
from runner.evidence.folder import RunFolder
from runner.util.errors import UserError


def read_events(run: RunFolder) -> Iterator[Event]:
    """A last line that is still being written, or that a killed run tore, is left out."""
    if not run.events.exists():
        return
    with run.events.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
                event = Event(str(fields.pop("event")), float(fields.pop("elapsed")), fields)
                if not math.isfinite(event.elapsed):
                    raise ValueError(event.elapsed)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                if line.endswith("\n"):
                    hint = "each line is a JSON object with `event`, and seconds in `elapsed`"
                    raise UserError(f"{run.events}:{number}: not an event", hint) from error
                return
            yield event
