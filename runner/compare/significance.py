"""The exact test of two arms, paired by cell, and Holm's adjustment for several tests."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LEVEL = 0.05
LEVEL_AFTER_LOOKING = 0.01
"""For the exact test, once the sequential test has had its chances to name a false winner."""
EXACT_BELOW = 250
"""From this variance on, the normal curve stands in for the exact distribution."""

_NEGLIGIBLE = 1e-60


class PassCount(NamedTuple):
    passed: int
    counted: int

    @property
    def rate(self) -> float:
        return self.passed / self.counted

    def __str__(self) -> str:
        return f"{self.passed}/{self.counted}"


CellCounts = tuple[PassCount, PassCount]
"""A's and B's, in one cell. Each has at least one run."""


@dataclass(frozen=True)
class Distribution:
    """The chances of `least`, `least + 1` and so on."""

    least: int
    chances: Sequence[float]

    def plus(self, other: "Distribution") -> "Distribution":
        short, long = sorted((self.chances, other.chances), key=len)
        sums = [0.0] * (len(short) + len(long) - 1)
        for shift, weight in enumerate(short):
            end = shift + len(long)
            sums[shift:end] = [a + weight * b for a, b in zip(sums[shift:end], long, strict=True)]
        return _trimmed(self.least + other.least, sums)

    def p_value(self, observed: int) -> float:
        """Twice the smaller tail."""
        at = observed - self.least
        tails = sum(self.chances[: max(at + 1, 0)]), sum(self.chances[max(at, 0) :])
        # Rounding keeps a p-value of exactly 1 in 20 from falling on either side by accident.
        return float(f"{min(1.0, 2 * min(tails)):.12g}")


def share_of_passes(passes: int, a_runs: int, b_runs: int) -> Distribution:
    """How many of a cell's passes are B's if the arms are alike: the hypergeometric law."""
    least, most = max(0, passes - a_runs), min(passes, b_runs)
    mode = (passes + 1) * (b_runs + 1) // (a_runs + b_runs + 2)

    def step(k: int) -> float:
        return (passes - k) * (b_runs - k) / ((k + 1) * (a_runs - passes + k + 1))

    above, below = [1.0], [1.0]
    for k in range(mode, most):
        above.append(above[-1] * step(k))
    for k in range(mode - 1, least - 1, -1):
        below.append(below[-1] / step(k))
    weights = below[:0:-1] + above
    total = sum(weights)
    return _trimmed(least, [weight / total for weight in weights])


def exact_p_value(cells: Sequence[CellCounts]) -> float:
    """Two-sided. With one cell it is Fisher's exact test."""
    variance = sum(map(null_variance, cells))
    if variance >= EXACT_BELOW:
        return min(1.0, math.erfc((abs(surplus(cells)) - 0.5) / math.sqrt(2 * variance)))
    total = Distribution(0, [1.0])
    for a, b in cells:
        total = total.plus(share_of_passes(a.passed + b.passed, a.counted, b.counted))
    return total.p_value(sum(b.passed for _, b in cells))


def weight(cell: CellCounts) -> float:
    """What the cell's difference counts for in the exact test."""
    a, b = cell
    return a.counted * b.counted / (a.counted + b.counted)


def surplus(cells: Iterable[CellCounts]) -> float:
    """How many more passes B has than its share."""
    return sum(weight((a, b)) * (b.rate - a.rate) for a, b in cells)


def null_variance(cell: CellCounts) -> float:
    """Of B's passes in the cell, if the arms are alike."""
    a, b = cell
    runs, passes = a.counted + b.counted, a.passed + b.passed
    return weight(cell) * passes * (runs - passes) / (runs * (runs - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all stays below the level."""
    adjusted, highest = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = highest = max(highest, min(1.0, p_values[at] * (len(p_values) - rank)))
    return adjusted


def _trimmed(least: int, chances: list[float]) -> Distribution:
    start, end = 0, len(chances)
    while chances[start] < _NEGLIGIBLE:
        start += 1
    while chances[end - 1] < _NEGLIGIBLE:
        end -= 1
    return Distribution(least + start, chances[start:end])
