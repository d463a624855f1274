"""How often `compare` names a false winner, and how often its interval holds the truth.

Seeded experiments with known pass rates go through the code that `compare` and `--until-decided`
use. `python -m benchmarks.simulation` prints the figures for docs/reference/comparing.md.
"""

import functools
import itertools
import math
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean

import click

from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.compare.power import detectable_points
from runner.evidence.ledger.pairs import is_settled
from runner.evidence.ledger.row import Row, row_of
from runner.util.clock import iso_time
from runner.util.markup import markdown_table
from tests.evidence.receipts import receipt

MOST_FALSE_WINNERS = 0.05
LEAST_COVERAGE = 0.93
DESIGNS = ((1, 3), (1, 5), (1, 20), (3, 5), (5, 5), (10, 3), (21, 5), (30, 20))

Rates = list[tuple[float, ...]]
"""For each cell, each arm's true pass rate."""
World = Callable[[random.Random, int, float], Rates]
"""Takes the number of cells, and how much better B is where there is room."""


def _around(centre: float, gain: float) -> tuple[float, float]:
    low = min(max(centre - gain / 2, 0.0), 1 - gain)
    return low, low + gain


def even(_: random.Random, cells: int, gain: float) -> Rates:
    return [_around(0.5, gain)] * cells


def mixed(dice: random.Random, cells: int, gain: float) -> Rates:
    return [_around(dice.random(), gain) for _ in range(cells)]


def mostly_passing(dice: random.Random, cells: int, gain: float) -> Rates:
    """Two cells in three always pass."""
    return [(1.0, 1.0) if at % 3 else _around(dice.random(), gain) for at in range(cells)]


def opposed(_: random.Random, cells: int, gain: float) -> Rates:
    """B gains in some cells as much as it loses in others."""
    rates = [(0.3, 0.7 + gain), (0.7, 0.3 + gain)] * (cells // 2)
    return [*rates, *[_around(0.5, gain)] * (cells % 2)]


def three_arms(dice: random.Random, cells: int, gain: float) -> Rates:
    return [(a, b, a) for a, b in mixed(dice, cells, gain)]


WORLDS: dict[str, tuple[World, bool]] = {
    "Every cell near 50%": (even, False),
    "Cells from 0% to 100%": (mixed, False),
    "Two cells in three always pass": (mostly_passing, False),
    "Unequal runs": (mixed, True),
    "Unequal runs, and most cells always pass": (mostly_passing, True),
    "Unequal runs, and cells that move opposite ways": (opposed, True),
    "Three arms": (three_arms, False),
}
"""Each with whether its runs are unequal."""
GAIN = 0.25


@functools.cache
def _row(cell: int, arm: int, trial: int, passed: bool, sequential: bool) -> Row:
    return row_of(
        receipt(
            "PASS" if passed else "FAIL",
            f"cell-{cell}",
            variant=f"arm-{arm}",
            night="night",
            trial=trial,
            sequential_test=sequential,
            completed_at=iso_time(1_790_000_000 + 60 * trial),
        )
    )


def experiment(
    dice: random.Random, rates: Rates, trials: int, *, unequal: bool, sequential: bool
) -> Comparison:
    """With `unequal`, each arm has from 1 to `trials` runs of each cell."""
    arms: list[list[Row]] = [[] for _ in rates[0]]
    runs = [[dice.randint(1, trials) if unequal else trials for _ in arms] for _ in rates]
    for trial in range(1, trials + 1):
        for cell, arm in itertools.product(range(len(rates)), range(len(arms))):
            if trial <= runs[cell][arm]:
                passed = dice.random() < rates[cell][arm]
                arms[arm].append(_row(cell, arm, trial, passed, sequential))
        if sequential and is_settled(*arms):
            break
    return compare([Arm(f"arm-{at}", rows) for at, rows in enumerate(arms)], rehearsed=False)


def tally(name: str, design: tuple[int, int], sequential: bool, repeats: int, seed: int) -> Counter:
    """Each repeat is one experiment on arms that are alike overall, and one in which B gains."""
    (world, unequal), (cells, trials) = WORLDS[name], design
    dice, counts = random.Random(f"{seed} {name} {design} {sequential}"), Counter(repeats=repeats)
    for _, gain in itertools.product(range(repeats), (0.0, GAIN)):
        rates = world(dice, cells, gain)
        found = experiment(dice, rates, trials, unequal=unequal, sequential=sequential)
        truth, interval = fmean(it[1] - it[0] for it in rates), found.differences[0].interval
        counts["covered"] += interval.low - 1e-9 <= truth <= interval.high + 1e-9
        if not gain:
            counts["false"] += any(each.better is not None for each in found.differences)
    return counts


def _shares(counts: Counter) -> tuple[float, float]:
    return counts["false"] / counts["repeats"], counts["covered"] / (2 * counts["repeats"])


def _misses(name: object, counts: Counter, errors: float = 0) -> Iterator[str]:
    """`errors` is how many standard errors of the simulation itself to allow."""

    def slack(share: float, size: int) -> float:
        return errors * math.sqrt(share * (1 - share) / size)

    false, covered = _shares(counts)
    if false > MOST_FALSE_WINNERS + slack(MOST_FALSE_WINNERS, counts["repeats"]):
        yield f"{name}: {false:.1%} false winners"
    if covered < LEAST_COVERAGE - slack(LEAST_COVERAGE, 2 * counts["repeats"]):
        yield f"{name}: {covered:.1%} coverage"


def _power_rows(repeats: int, seed: int) -> Iterator[list[str]]:
    """The dry run's promise, put to the test, and what stopping early saves at that difference."""
    for cells, trials in DESIGNS:
        if points := detectable_points(cells, trials):
            dice = random.Random(f"{seed} power {cells} {trials}")
            rates = even(dice, cells, points / 100)
            row = [f"{cells} × {trials}", str(points)]
            for sequential in (False, True):
                found = [
                    experiment(dice, rates, trials, unequal=False, sequential=sequential)
                    for _ in range(repeats)
                ]
                row.append(f"{fmean(each.winner == 1 for each in found):.0%}")
            used = fmean(each.arms[0].count.counted for each in found) / (cells * trials)
            yield [*row, f"{used:.0%}"]


def _table(header: Iterable[str], rows: Iterable[list[str]]) -> None:
    click.echo(f"{markdown_table(list(header), rows)}\n")


@click.command()
@click.option("--repeats", type=click.IntRange(min=1), default=500, help="For each combination.")
@click.option("--seed", type=int, default=1)
def main(repeats: int, seed: int) -> None:
    """Exits 1 if any line has over 5% false winners or under 93% coverage."""
    tallies = {
        (name, design, sequential): tally(name, design, sequential, repeats, seed)
        for name, design, sequential in itertools.product(WORLDS, DESIGNS, (False, True))
        if not (sequential and WORLDS[name][0] is three_arms)
    }
    # One combination has too few repeats for a sharp limit, but must not hide in an average.
    misses = [miss for key, counts in tallies.items() for miss in _misses(key, counts, 3)]
    columns = ("False winners", "Coverage", "False winners, stopping early", "Coverage")
    for at, title, groups in ((1, "Cells × trials", DESIGNS), (0, "True rates and runs", WORLDS)):
        rows = []
        for group in groups:
            row = [group if isinstance(group, str) else "{} × {}".format(*group)]
            for sequential in (False, True):
                chosen = (
                    it for key, it in tallies.items() if (key[at], key[2]) == (group, sequential)
                )
                counts = sum(chosen, Counter())
                row += [f"{share:.1%}" for share in _shares(counts)] if counts else ["-", "-"]
                misses += _misses(row[0], counts) if counts else []
            rows.append(row)
        _table((title, *columns), rows)
    promised = ("Points promised", "Found", "Found, stopping early", "Runs used")
    _table(("Cells × trials", *promised), _power_rows(repeats, seed))
    false, covered = zip(*map(_shares, tallies.values()), strict=True)
    click.echo(f"Worst single combination: {max(false):.1%} false, {min(covered):.1%} covered.")
    click.echo("\n".join(f"MISSED {miss}" for miss in misses) or "The limits hold.")
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()
