"""Telling a broken rig from a broken cell: whether two runs in a row were INVALID."""

import itertools
from collections.abc import Iterable

from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Verdict
from runner.schedule.journal import Attempt, Entry


class Streak:
    """Runs are in a row if they started so. Broken ones end early, so they often end so too."""

    def __init__(self, earlier: Iterable[Attempt]) -> None:
        """A run that was INVALID before a sound one has shown that the fault is its own.

        A resume skips the sound one, and must not then take that run for a sign of a broken rig.
        """
        self._excused = {
            (first.cell, first.variant, first.trial)
            for first, second in itertools.pairwise(earlier)
            if _is_invalid(first.receipt) and not _is_invalid(second.receipt)
        }
        self._invalid: dict[int, str] = {}
        self._uncounted: set[int] = set()

    def leave_out(self, number: int) -> None:
        """`number` is a run's place among those that were started."""
        self._uncounted.add(number)

    def partner(self, number: int, entry: Entry) -> str | None:
        """Count a run. If both it and a neighbour were INVALID, gives the neighbour's cell."""
        if not _is_invalid(entry.receipt):
            return None
        if (entry.cell, entry.variant, entry.trial) in self._excused:
            self.leave_out(number)
            return None
        self._invalid[number] = entry.cell
        neighbours = (
            next(at for at in itertools.count(number + step, step) if at not in self._uncounted)
            for step in (-1, 1)
        )
        return next(filter(None, map(self._invalid.get, neighbours)), None)


def _is_invalid(receipt: Receipt | None) -> bool:
    return not receipt or receipt.verdict is Verdict.INVALID
