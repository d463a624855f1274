"""Processes that are not our children, known only by a pid that may have been reused."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from runner.sandbox.family import GRACE
from runner.util import linux
from runner.util.files import read_or_empty
from runner.util.text import decode

if TYPE_CHECKING:
    from psutil import Process

_HIGHEST_PID = 2**31 - 1
_AFTER_KILL = 2.0
_CLOCK_SLACK = 5.0


def birth(pid: int) -> str | None:
    """A text that no other process with this pid will have. None for one that is dead."""
    if linux.available():
        try:
            fields = _stat_fields(pid)
        except OSError:
            return None
        # A process whose first thread has exited reads as a zombie while the others still run.
        dead = not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1)
        return None if dead else f"{_boot()} {int(fields[19])}"
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    except psutil.Error:
        return None


def has_terminal(process: Process) -> bool:
    """psutil lists the machine's terminals only once, so it misses any that is made later."""
    if not linux.available():
        return bool(process.terminal())
    try:
        return int(_stat_fields(process.pid)[4]) != 0
    except (OSError, IndexError):
        return False


def read_pid(path: Path) -> int | None:
    """None for a file that is missing or holds anything else."""
    text = decode(read_or_empty(path, 64)).strip()
    pid = int(text) if text.isascii() and text.isdigit() else 0
    return pid if 0 < pid <= _HIGHEST_PID else None


def could_be_named_in(pid: int, path: Path) -> bool:
    """Whether the process is alive, and already was when the file was written."""
    import psutil

    try:
        started = psutil.Process(pid).create_time()
        return bool(birth(pid)) and started <= path.stat().st_mtime + _CLOCK_SLACK
    except (psutil.Error, OSError):
        return False


def group_has(group: int, variables: Mapping[str, str]) -> bool:
    """Whether a live member of a process group was started with these variables."""
    import psutil

    for process in _members(group):
        with contextlib.suppress(psutil.Error):
            if variables.items() <= process.environ().items():
                return True
    return False


def environments_with(variables: Mapping[str, str]) -> dict[int, Mapping[str, str]]:
    """By pid, those of every other process that was started with these variables."""
    import psutil

    found: dict[int, Mapping[str, str]] = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if variables.items() <= (env := process.environ()).items():
                found[process.pid] = env
    found.pop(os.getpid(), None)
    return found


def end_groups(leaders: Collection[int]) -> None:
    """SIGTERM, `GRACE`, then SIGKILL, for each process with the group that it leads, if any."""
    for number, patience in ((signal.SIGTERM, GRACE), (signal.SIGKILL, _AFTER_KILL)):
        for leader in leaders:
            _send(leader, number)
            _send(leader, signal.SIGCONT)
        deadline, pause = time.monotonic() + patience, 0.002
        while leaders and time.monotonic() < deadline:
            time.sleep(pause := min(pause * 2, 0.1))
            leaders = [each for each in leaders if birth(each) or any(_members(each))]


def _stat_fields(pid: int) -> list[bytes]:
    """Those after the program's name, which may hold blanks and brackets."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _members(group: int) -> Iterator[Process]:
    import psutil

    if not _group_exists(group):
        return
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and birth(pid):
                yield psutil.Process(pid)


def _group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def _send(leader: int, number: int) -> None:
    # To killpg, group 1 means every process that we may signal.
    if leader > 1:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            (os.killpg if _group_exists(leader) else os.kill)(leader, number)


@functools.cache
def _boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    return ""
