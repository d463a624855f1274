"""What each cell of a corpus would launch, read from its files. Nothing is started."""

import os
from dataclasses import dataclass, replace

from runner.cell.corpus import Corpus
from runner.cell.digests import Digests, digests
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.cell.policy import Policy
from runner.cell.scan import LaunchScan, scan_cell
from runner.harness.base import Launch
from runner.harness.table import harness_label
from runner.util.errors import UserError

UNPINNED = "unpinned"
UNKNOWN = "unknown"

_BANDS = ("none", "low", "medium", "high")


@dataclass(frozen=True)
class Profile:
    cell: Cell
    digests: Digests
    launches: tuple[Launch, ...]
    """Those in judge and fixture scripts too."""
    graders: tuple[Launch, ...]
    """Those of the launches that are one call, for a rubric."""
    scan: LaunchScan

    @property
    def name(self) -> str:
        return self.cell.name

    @property
    def is_unknown(self) -> bool:
        """Its files show no model, but its steps may declare an agent that is one."""
        return self.cell.team_is_open and not self.launches

    @property
    def may_pay(self) -> bool:
        return self.is_unknown or bool(self.launches)

    @property
    def harness(self) -> str:
        return UNKNOWN if self.is_unknown else harness_label(it.harness for it in self.launches)

    @property
    def models(self) -> list[str]:
        return sorted({launch.model or UNPINNED for launch in self.launches})

    @property
    def efforts(self) -> list[str]:
        return sorted({launch.effort or UNPINNED for launch in self.launches})

    @property
    def model_seats(self) -> int:
        return len(self.launches)

    @property
    def seats_shown(self) -> str:
        return UNKNOWN if self.is_unknown else str(self.model_seats)

    @property
    def cost_band(self) -> str:
        return UNKNOWN if self.is_unknown else _BANDS[min(self.model_seats, len(_BANDS) - 1)]


@dataclass(frozen=True)
class Broken:
    name: str
    error: UserError


def profile_of(cell: Cell, known: Digests) -> Profile:
    """The variants of a cell share its digests."""
    found = (scan := scan_cell(cell)).launches
    graders = tuple(each.launch for each in found if each.script.grader)
    return Profile(cell, known, tuple(each.launch for each in found), graders, scan)


def profile_cell(corpus: Corpus, policy: Policy, name: str) -> Profile | Broken:
    try:
        cell = policy.applied_to(replace(load_cell(corpus.cell_file(name)), name=name))
        return profile_of(cell, digests(cell))
    except UserError as error:
        return Broken(name, error)
    except OSError as error:
        where = os.fsdecode(error.filename or name)
        return Broken(name, UserError(f"{where}: cannot be read: {error.strerror}"))
