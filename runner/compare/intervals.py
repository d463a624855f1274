"""Intervals for a pass rate and for a difference, in which every cell counts once."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from runner.compare.significance import CellCounts, PassCount
from runner.evidence.ledger.statistics import Interval

Z_95 = NormalDist().inv_cdf(0.975)
Z_99 = NormalDist().inv_cdf(0.995)


def mean_rate(counts: Sequence[PassCount]) -> float:
    return math.fsum(count.rate for count in counts) / len(counts)


def mean_difference(cells: Sequence[CellCounts]) -> float:
    """B's pass rate less A's. Rates that cancel give exactly 0."""
    return round(math.fsum(b.rate - a.rate for a, b in cells) / len(cells), 14) + 0.0


def rate_interval(counts: Sequence[PassCount], z: float = Z_95) -> Interval:
    """The score interval of `mean_rate`. With equal runs in every cell it is Wilson's.

    With unequal runs, the variance depends on which cells the failures are in. Each end takes the
    worst case, which has the cells with the fewest runs nearest to a rate of one half.
    """
    rate, cells = mean_rate(counts), len(counts)
    sizes = Counter(count.counted for count in counts)

    def low_end(observed: float) -> float:
        if observed == 0:
            return 0.0
        inside, outside = 0.5, -0.5
        for _ in range(45):
            tilt = (inside + outside) / 2
            mean = variance = 0.0
            for runs, times in sizes.items():
                chance = min(1.0, max(0.0, 0.5 + tilt * runs))
                mean += times * chance / cells
                variance += times * chance * (1 - chance) / runs / cells**2
            if observed - mean > z * math.sqrt(variance):
                outside = tilt
            else:
                inside = tilt
        return mean

    return Interval(low_end(rate), 1 - low_end(1 - rate))


def difference_interval(cells: Sequence[CellCounts], z: float = Z_95) -> Interval:
    """Newcombe's interval of `mean_difference`, from the two arms' own intervals."""
    first, second = zip(*cells, strict=True)
    a, b = mean_rate(first), mean_rate(second)
    around_a, around_b = rate_interval(first, z), rate_interval(second, z)
    return Interval(
        max(-1.0, b - a - math.hypot(b - around_b.low, around_a.high - a)),
        min(1.0, b - a + math.hypot(around_b.high - b, a - around_a.low)),
    )
