"""How two arms differ, and whether that makes one of them better."""

import enum
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.compare.intervals import Z_95, Z_99, difference_interval, mean_difference
from runner.compare.matching import MatchedCell
from runner.compare.significance import (
    LEVEL,
    LEVEL_AFTER_LOOKING,
    CellCounts,
    exact_p_value,
    holm,
    null_variance,
    surplus,
    weight,
)
from runner.evidence.ledger.pairs import Outcome, SequentialTest, sequential_test
from runner.evidence.ledger.statistics import Interval


class Tension(enum.Enum):
    """Why the test, the interval and the answer seem to disagree."""

    FEW_RUNS = enum.auto()
    LOOKED = enum.auto()
    MANY_ARMS = enum.auto()
    UNEVEN = enum.auto()
    WIDE_INTERVAL = enum.auto()


@dataclass(frozen=True)
class ArmDifference:
    """B's pass rate less A's. `a`, `b` and `better` are places among the arms."""

    a: int
    b: int
    estimate: float
    interval: Interval
    p_value: float | None
    """Of the exact test, after Holm's adjustment. None if the sequential test stopped the runs."""
    level: float
    sequential: SequentialTest | None
    """None unless the runs could have been stopped early."""
    better: int | None = None
    tension: Tension | None = None

    @property
    def stopped(self) -> bool:
        return self.p_value is None

    @property
    def excludes_zero(self) -> bool:
        return self.interval.low > 0 or self.interval.high < 0


def differences(cells: Sequence[MatchedCell]) -> list[ArmDifference]:
    """Of every two arms, starting with the first two. Each cell has counted runs in every arm."""
    places = itertools.combinations(range(len(cells[0].sides)), 2)
    found = [_measured(cells, a, b) for a, b in places]
    strengths = holm([_strength(each) for each in found])
    return [
        _decided(each, _counts(cells, each.a, each.b), strength)
        for each, strength in zip(found, strengths, strict=True)
    ]


def _counts(cells: Sequence[MatchedCell], a: int, b: int) -> list[CellCounts]:
    return [(cell.sides[a].count, cell.sides[b].count) for cell in cells]


def _measured(cells: Sequence[MatchedCell], a: int, b: int) -> ArmDifference:
    counts = _counts(cells, a, b)
    sequential, stopped = _sequential(cells, a, b)
    return ArmDifference(
        a=a,
        b=b,
        estimate=mean_difference(counts),
        # Runs that stop when one arm is well ahead overstate its lead.
        interval=difference_interval(counts, Z_99 if stopped else Z_95),
        p_value=None if stopped else exact_p_value(counts),
        level=LEVEL_AFTER_LOOKING if sequential else LEVEL,
        sequential=sequential,
    )


def _sequential(cells: Sequence[MatchedCell], a: int, b: int) -> tuple[SequentialTest | None, bool]:
    """The test, if the two arms ever ran against each other under it, and whether it ended them."""

    def watched(arm: int) -> set[tuple[str, str | None]]:
        return {
            (row.cell, known.night)
            for cell in cells
            for row in cell.sides[arm].rows
            if (known := row.conditions) and known.sequential_test
        }

    def under_the_test(outcomes: Sequence[Outcome]) -> list[Outcome]:
        """A night may have been resumed with the flag. A run outside one says for itself."""
        return [
            (row, passed)
            for row, passed in outcomes
            if (known := row.conditions) and (row.cell, known.night) in both
            if known.night or known.sequential_test
        ]

    if not (first := watched(a)) or not (both := first & watched(b)):
        return None, False
    sides = [(cell.sides[a].outcomes, cell.sides[b].outcomes) for cell in cells]
    own = [(under_the_test(one), under_the_test(other)) for one, other in sides]
    test = sequential_test(own)
    # Runs of both arms from other nights are evidence too, which that test never saw.
    has_more = any(
        len(one) > len(its_one) and len(other) > len(its_other)
        for (one, other), (its_one, its_other) in zip(sides, own, strict=True)
    )
    latest = (cell.sides[arm].rows[-1] for cell in cells for arm in (a, b))
    newest = max(latest, key=lambda row: row.completed_at).conditions
    return test, test.settled and not has_more and newest is not None and newest.sequential_test


def _strength(found: ArmDifference) -> float:
    """A number that is at most `LEVEL` when the test that applies finds a difference."""
    if found.p_value is not None:
        return found.p_value * (LEVEL / found.level)
    return 1 / found.sequential.evidence if found.sequential else 1.0


def _decided(found: ArmDifference, counts: Sequence[CellCounts], strength: float) -> ArmDifference:
    alone = _strength(found)
    if found.stopped and found.sequential:
        agrees = found.estimate * (found.sequential.for_b - found.sequential.for_a) > 0
    else:
        agrees = _holds_with_equal_weights(found, counts)
    better, tension = None, None
    if strength <= LEVEL and agrees:
        better = found.b if found.estimate > 0 else found.a
        tension = None if found.excludes_zero else Tension.WIDE_INTERVAL
    elif strength <= LEVEL:
        tension = Tension.UNEVEN
    elif alone <= LEVEL:
        tension = Tension.MANY_ARMS
    elif found.p_value is not None and found.p_value <= LEVEL:
        tension = Tension.LOOKED
    elif found.excludes_zero:
        tension = Tension.FEW_RUNS
    p_value = found.p_value
    if p_value and strength > alone:
        p_value = max(p_value, strength * found.level / LEVEL)
    return replace(found, p_value=p_value, better=better, tension=tension)


def _holds_with_equal_weights(found: ArmDifference, counts: Sequence[CellCounts]) -> bool:
    """The exact test weighs a cell by its runs, and the question counts every cell once.

    If cells move in opposite directions, those with the most runs could carry the test alone.
    """
    weights = [weight(cell) for cell in counts]
    if found.estimate * surplus(counts) <= 0:
        return False
    if max(weights) == min(weights):
        return True
    if max(weights) > 2 * min(weights) and not found.excludes_zero:
        return False
    variance = sum(null_variance(cell) / weight(cell) ** 2 for cell in counts)
    return abs(found.estimate) * len(counts) >= Z_95 * math.sqrt(variance)
