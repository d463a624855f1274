"""What difference an experiment of a given size can detect.

The two pass rates are taken to lie evenly around one half, where a difference is hardest to see.
Then a pass of B and a failure of A are equally likely, and the chance of any result depends only
on how many of those it has: its score, which is binomial.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable
from statistics import NormalDist

from runner.compare.significance import LEVEL, LEVEL_AFTER_LOOKING, Distribution, share_of_passes

POWER = 0.8
ROUND_POINTS = (50, 30, 20, 10, 5, 2, 1)
"""The differences for which the trials are worked out."""

_MOST_PATTERNS = 500
_MOST_RUNS = 60


def strictest_level(arms: int, *, looked: bool = False) -> float:
    """That of Holm's first step. `looked` is for runs that a sequential test could have stopped."""
    return (LEVEL_AFTER_LOOKING if looked else LEVEL) / math.comb(max(arms, 2), 2)


def power(cells: int, trials: int, difference: float, level: float = LEVEL) -> float:
    """The chance that the exact test finds the better arm.

    Small designs are enumerated, and the normal curve serves for the rest.
    """
    runs, good = cells * trials, 0.5 + difference / 2
    if runs <= _MOST_RUNS and math.comb(cells + trials, trials) <= _MOST_PATTERNS:
        return sum(
            ways * good**score * (1 - good) ** (2 * runs - score)
            for score, ways in _winning_scores(cells, trials, level).items()
        )
    spread = good * (1 - good)
    null_variance = cells * (trials**2 - 2 * trials * spread) / (4 * (2 * trials - 1))
    needed = 0.5 + NormalDist().inv_cdf(1 - level / 2) * math.sqrt(null_variance)
    deviation = max(math.sqrt(runs * spread / 2), 1e-9)
    return NormalDist().cdf((runs * difference / 2 - needed) / deviation)


def detectable_points(cells: int, trials: int, level: float = LEVEL) -> int | None:
    """The smallest difference that is found 80% of the time. None if not even 100 points is."""
    return _least(lambda points: power(cells, trials, points / 100, level) >= POWER, 100)


def trials_needed(cells: int, points: int, level: float = LEVEL) -> int:
    def is_enough(trials: int) -> bool:
        return power(cells, trials, points / 100, level) >= POWER

    most = 1
    while not is_enough(most):
        most *= 2
    return _least(is_enough, most) or most


def _least(holds: Callable[[int], bool], most: int) -> int | None:
    if not holds(most):
        return None
    failing = 0
    while most - failing > 1:
        middle = (failing + most) // 2
        failing, most = (failing, middle) if holds(middle) else (middle, most)
    return most


@functools.cache
def _winning_scores(cells: int, trials: int, level: float) -> dict[int, float]:
    """By score, the number of results in which the test names B.

    The test depends only on each cell's total of passes, and a total is as good as its mirror
    image, so one pattern of totals stands for many results.
    """
    shares = [share_of_passes(total, trials, trials) for total in range(trials + 1)]
    found: Counter[int] = Counter()

    def extend(totals: tuple[int, ...], null: Distribution, ways: int) -> None:
        if len(totals) < cells:
            for total in range(totals[-1] if totals else 0, trials + 1):
                mirrored = 1 if total == trials else 2
                results = ways * mirrored * math.comb(2 * trials, total) * (len(totals) + 1)
                orders = totals.count(total) + 1
                extend((*totals, total), null.plus(shares[total]), results // orders)
            return
        for passes, chance in reversed(list(enumerate(null.chances, null.least))):
            if null.p_value(passes) > level:
                break
            found[2 * passes - sum(totals) + cells * trials] += round(ways * chance)

    extend((), Distribution(0, [1.0]), 1)
    return {score: float(ways) for score, ways in found.items()}
