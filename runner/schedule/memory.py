"""How much more memory this process and its children could take."""

import contextlib
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """Bytes. In a container, psutil sees the whole machine and not the container's limit."""
    least: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text("utf-8").partition("0::/")[2].strip())
        for group in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError, KeyError):
                least = min(least, _room_in(_CGROUPS / group))
    return least


def _room_in(group: Path) -> int:
    most, used = (int((group / f"memory.{it}").read_bytes()) for it in ("max", "current"))
    parts = dict(line.split() for line in (group / "memory.stat").read_text("utf-8").splitlines())
    return most - used + int(parts["inactive_file"])
