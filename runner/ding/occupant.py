"""What runs in a terminal, as its processes show."""

import contextlib
import os
import time
from dataclasses import dataclass

import psutil

from runner.cell.launches import launches_in_shell
from runner.harness.base import Harness, Launch
from runner.harness.table import HARNESSES
from runner.sandbox.processes import has_terminal

_RUNTIMES = ("node", "bun")
_SHELLS = ("sh", "bash")
_LAUNCHERS = ("runner.tools.launcher", "runner.tools.team_launcher")
_STAND_IN = "runner.rehearsal.standin"


@dataclass(frozen=True)
class Occupant:
    harness: Harness | None = None
    """The agent CLI that the terminal shows, or is about to."""
    age: float = float("inf")
    is_computing: bool = False


def occupant_of(pid: int) -> Occupant:
    try:
        top = psutil.Process(pid)
        age, family = time.time() - top.create_time(), [top, *top.children(recursive=True)]
    except psutil.Error:
        return Occupant()
    commands, is_computing = [], False
    for process in family:
        with contextlib.suppress(psutil.Error):
            if has_terminal(process):
                commands.append(process.cmdline() or [""])
                is_computing |= process.status() in (
                    psutil.STATUS_RUNNING,
                    psutil.STATUS_DISK_SLEEP,
                )
    launches = [*filter(None, map(_launch, commands))] or _launches_to_come(commands)
    shown = (each.cli for each in launches if not (each.one_shot or each.utility))
    return Occupant(next(shown, None), age, is_computing)


def _launch(words: list[str]) -> Launch | None:
    """A script that only has a CLI's name is not that CLI."""
    names = [os.path.basename(word).removesuffix(".exe").removesuffix(".js") for word in words]
    reach = len(words) if any(it in words for it in _LAUNCHERS) else 1 + (names[0] in _RUNTIMES)
    for at, name in enumerate(names[:reach]):
        if name in HARNESSES:
            return HARNESSES[name].read_launch(words[at + 1 :])
    return None


def _launches_to_come(commands: list[list[str]]) -> list[Launch]:
    """What is typed while a shell prepares for a CLI waits in the terminal, for that CLI."""
    for words in commands:
        if _STAND_IN in words or any(os.path.basename(word) in HARNESSES for word in words[:2]):
            return []
    shells = (it for it in commands if os.path.basename(it[0]) in _SHELLS and it[1:2] == ["-c"])
    found = (each for it in shells for each in launches_in_shell("".join(it[2:3]), HARNESSES))
    return [launch for _, launch, is_direct in found if is_direct]
