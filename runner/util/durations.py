"""Durations as st2 writes them: a whole number and a unit."""

from runner.util.errors import UserError

LONGEST = 365 * 86400

_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("", "s", "sec", "secs"), 1),
    **dict.fromkeys(("m", "min", "mins"), 60),
    **dict.fromkeys(("h", "hr", "hrs"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


def parse_duration(text: str) -> float:
    """Seconds."""
    written = text.strip()
    unit = written.lstrip("0123456789")
    digits = written[: len(written) - len(unit)]
    if not digits or unit.strip() not in _UNITS:
        raise UserError(
            f"`{text}` is not a duration",
            'write a whole number and one of ms, s, m, h, d, such as "90s"',
        )
    if len(digits) > 15 or int(digits) * _UNITS[unit.strip()] > LONGEST:
        raise UserError(f"`{text}` is longer than the limit of 365 days")
    return round(float(int(digits) * _UNITS[unit.strip()]), 3)


def format_duration(seconds: float) -> str:
    return f"{int(seconds)}s" if seconds == int(seconds) else f"{round(seconds * 1000)}ms"


def span(seconds: float) -> str:
    """A length of time, as a person would say it."""
    minutes, hours = round(seconds / 60), round(seconds / 60) // 60
    if hours:
        return f"{hours} h {minutes % 60} min"
    return f"{minutes} min" if seconds >= 120 else f"{seconds:.0f} s"


def clock(seconds: float) -> str:
    """`2:05`, or `1:02:05`."""
    minutes, second = divmod(int(max(seconds, 0)), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"
