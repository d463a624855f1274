"""Remembering a check that passed, for as long as nothing that it looked at has changed.

A path's stamp holds its change time, which no program can set back. A folder's changes when an
entry comes or goes, so it stands for the listing. A path that was missing must still be missing.
"""

import contextlib
import hashlib
import json
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from runner import __version__
from runner.check.finding import CheckReport, Finding, Severity
from runner.check.target import CheckTarget
from runner.util.files import read_regular, write_atomic
from runner.util.python import PACKAGE

SCHEMA = 1

_TICK = 0.02
"""Seconds within which two changes may get the same time from the kernel."""
_COARSE_TICK_NS = 2 * 10**9
_LARGEST_CACHE = 256 << 20
_MOST_KEPT = 64
_SET_BY_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES")


class Cache:
    def __init__(self, target: CheckTarget) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self.file = Path(home, "cellrun/check", f"{_digest(target)[:32]}.json")
        # A step can read any variable, and a waiver can expire overnight.
        variables = sorted(each for each in os.environ.items() if each[0] not in _SET_BY_THE_SHELL)
        today = (time.gmtime()[:3], time.localtime()[:3])
        self._key = _digest([SCHEMA, __version__, PACKAGE, sys.executable, variables, today])
        self._opened_at = 0

    def recall(self) -> CheckReport | None:
        try:
            seal, _, body = read_regular(self.file, _LARGEST_CACHE).decode().partition("\n")
            if seal != self._seal(body):
                return None
            stored = json.loads(body)
            if any(_stamp(path) != stamp for path, stamp in stored["stamps"].items()):
                return None
            findings = tuple(
                Finding(**each | {"severity": Severity(each["severity"])})
                for each in stored["report"]["findings"]
            )
            return CheckReport(**stored["report"] | {"findings": findings, "cached": True})
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def begin(self) -> None:
        """Call this before reading anything. Every change from then on has a later time."""
        with contextlib.suppress(OSError):
            self.file.parent.mkdir(parents=True, exist_ok=True)
        self._opened_at = time.time_ns()
        time.sleep(_TICK)

    def keep(self, report: CheckReport, inputs: Iterable[str]) -> None:
        stamps = {path: _stamp(path) for path in (*inputs, *_checker_files())}
        if report.errors or any(map(self._changed_meanwhile, stamps.values())):
            return
        body = json.dumps({"schema": SCHEMA, "report": asdict(report), "stamps": stamps})
        with contextlib.suppress(OSError):
            write_atomic(self.file, f"{self._seal(body)}\n{body}", mode=0o600)
            kept = sorted(self.file.parent.glob("*.json"), key=os.path.getmtime)
            for old in kept[:-_MOST_KEPT]:
                old.unlink()

    def _seal(self, body: str) -> str:
        return hashlib.sha256((self._key + body).encode()).hexdigest()

    def _changed_meanwhile(self, stamp: list[int]) -> bool:
        # A time in whole seconds is a sign of a file system that keeps nothing finer.
        return any(
            changed + (0 if changed % 10**9 else _COARSE_TICK_NS) > self._opened_at
            for changed in stamp[::4]
        )


def _stamp(path: str) -> list[int]:
    """Four numbers, the change time first. A link has those of what it leads to as well."""
    stamp: list[int] = []
    try:
        for look in (os.lstat, os.stat):
            status = look(path)
            stamp += (status.st_ctime_ns, status.st_ino, status.st_size, status.st_mode)
            if not stat.S_ISLNK(status.st_mode):
                break
    except (OSError, ValueError):
        pass
    return stamp


def _checker_files() -> Iterator[str]:
    """Our own source, and the folders in which a library or a program would be replaced."""
    yield from (str(path) for path in Path(PACKAGE).rglob("*.py"))
    yield from (each for each in sys.path if each.endswith("-packages"))
    yield from (os.path.abspath(each) for each in os.get_exec_path())


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
