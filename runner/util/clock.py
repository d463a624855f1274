"""Timestamps, and noticing that the machine slept."""

import time


def iso_time(seconds: float | None = None, *, milliseconds: bool = False) -> str:
    """UTC in ISO 8601."""
    moment = time.time() if seconds is None else seconds
    fraction = f".{int(moment % 1 * 1000):03d}" if milliseconds else ""
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(moment))}{fraction}Z"


def seconds_of(iso: str) -> float | None:
    """Unix seconds. A time without a zone is local. None if it is no time."""
    from datetime import datetime

    try:
        return datetime.fromisoformat(iso).timestamp()
    except (ValueError, OverflowError):
        return None


def local_time(seconds: float) -> str:
    """With the day, unless that is today."""
    then = time.localtime(seconds)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)


def time_asleep() -> float:
    """Grows by the length of each suspend: the monotonic clock stands still through one."""
    from runner.util import linux

    running = time.clock_gettime(time.CLOCK_BOOTTIME) if linux.available() else time.time()
    return running - time.monotonic()
