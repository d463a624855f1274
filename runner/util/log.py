"""The logs of long-lived processes. structlog is slow to import, so it loads only when used."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from runner.util.text import one_line

if TYPE_CHECKING:
    from structlog.typing import EventDict, FilteringBoundLogger, Processor

FIELDS = "fields"
"""The key of details that a line's own words already give, and so only JSON has."""


class LogFormat(enum.StrEnum):
    TEXT = "text"
    JSON = "json"


def make_logger(
    write: Callable[[str], None],
    style: LogFormat | Processor,
    *,
    verbose: bool = False,
    **context: object,
) -> FilteringBoundLogger:
    """`write` gets each line. `style` may be a renderer of the caller's own."""
    import structlog

    def as_text(logger: object, level: str, entry: EventDict) -> str:
        """One line, whatever a cell or an agent has put in it."""
        entry.pop(FIELDS, None)
        return console(logger, level, {key: one_line(str(value)) for key, value in entry.items()})

    def emit(_logger: object, _level: str, line: Any) -> Any:
        write(line)
        raise structlog.DropEvent

    console = structlog.dev.ConsoleRenderer(colors=False, pad_event_to=60)
    renderers: dict[object, Processor] = {
        LogFormat.TEXT: as_text,
        LogFormat.JSON: structlog.processors.JSONRenderer(),
    }
    stamps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%Y-%m-%dT%H:%M:%SZ"),
    ]
    logger: FilteringBoundLogger = structlog.wrap_logger(
        None,
        processors=[*stamps, renderers[style] if isinstance(style, LogFormat) else style, emit],
        wrapper_class=structlog.make_filtering_bound_logger("debug" if verbose else "info"),
    )
    return logger.bind(**context)
