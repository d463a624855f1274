"""What several runs of one cell say together. An INVALID run is counted beside, never in."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runner.evidence.ledger.row import Row
from runner.evidence.verdict import Verdict

_Z_95 = 1.959963984540054
_ONE_TAIL = 0.025


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True)
class FlakyJudge:
    """It both passed and failed within one night. The counts are over all the counted runs."""

    name: str
    passed: int
    failed: int


@dataclass(frozen=True)
class NightlyShift:
    """The passes and the counted runs of two nights in a row, too far apart to be chance."""

    before: tuple[int, int]
    after: tuple[int, int]

    @property
    def is_worse(self) -> bool:
        return self.after[0] * self.before[1] < self.before[0] * self.after[1]

    def __str__(self) -> str:
        before, after = (f"{passed}/{counted}" for passed, counted in (self.before, self.after))
        return f"got {'worse' if self.is_worse else 'better'}: {before}, then {after}"


@dataclass(frozen=True)
class Rates:
    passed: int
    failed: int
    invalid: int
    pass_rate: float | None
    """None, like the interval, while no run counts."""
    wilson_95: Interval | None
    pass_at_k: dict[int, float]
    pass_hat_k: dict[int, float]
    flaky_judges: tuple[FlakyJudge, ...]

    @property
    def counted(self) -> int:
        return self.passed + self.failed

    def __str__(self) -> str:
        if self.pass_rate is None or self.wilson_95 is None:
            return "none: no run counts"
        interval = f"{self.wilson_95.low:.0%} to {self.wilson_95.high:.0%}"
        return f"{self.passed}/{self.counted} = {self.pass_rate:.0%} (95% Wilson: {interval})"


def wilson(passed: int, counted: int) -> Interval:
    """The 95% Wilson score interval of a pass rate."""
    square = _Z_95**2
    centre = (passed + square / 2) / (counted + square)
    reach = _Z_95 * math.sqrt(passed * (counted - passed) / counted + square / 4)
    reach /= counted + square
    return Interval(centre - reach if passed else 0.0, centre + reach if passed < counted else 1.0)


def pass_at_k(passed: int, counted: int, k: int) -> float:
    """The chance that at least one of k runs passes, estimated without bias."""
    return 1 - pass_hat_k(counted - passed, counted, k)


def pass_hat_k(passed: int, counted: int, k: int) -> float:
    """pass^k: the chance that all of k runs pass, estimated without bias."""
    return math.comb(passed, k) / math.comb(counted, k)


def rates(rows: Sequence[Row]) -> Rates:
    """For runs that are alike: see `pools`. `row_of` makes a row of a receipt."""
    verdicts = Counter(row.verdict for row in rows)
    passed, failed = verdicts[Verdict.PASS], verdicts[Verdict.FAIL]
    counted = passed + failed
    sizes = [k for k in sorted({*range(1, 11), counted}) if 0 < k <= counted]
    return Rates(
        passed=passed,
        failed=failed,
        invalid=verdicts[Verdict.INVALID],
        pass_rate=passed / counted if counted else None,
        wilson_95=wilson(passed, counted) if counted else None,
        pass_at_k={k: pass_at_k(passed, counted, k) for k in sizes},
        pass_hat_k={k: pass_hat_k(passed, counted, k) for k in sizes},
        flaky_judges=_flaky_judges(rows),
    )


def _flaky_judges(rows: Sequence[Row]) -> tuple[FlakyJudge, ...]:
    """What differs between nights may be a change in the model, so only a night's own runs tell."""
    invalid, fail = Verdict.INVALID, Verdict.FAIL
    counted = Counter(row.night for row in rows if row.verdict is not invalid)
    failures = Counter(
        (name, row.night) for row in rows if row.verdict is fail for name in row.failed_judges
    )
    totals: Counter[str] = Counter()
    for (name, _), times in failures.items():
        totals[name] += times
    flaky = sorted({name for (name, night), times in failures.items() if times < counted[night]})
    return tuple(FlakyJudge(name, counted.total() - totals[name], totals[name]) for name in flaky)


def nightly_shift(pool: Sequence[Row]) -> NightlyShift | None:
    """Between the last two nights in which a run counts, by Fisher's exact test at 5%."""
    by_night: dict[str, list[Row]] = {}
    for row in pool:
        if (night := row.night) and row.verdict is not Verdict.INVALID:
            by_night.setdefault(night, []).append(row)
    if len(by_night) < 2:
        return None
    before, after = (
        (sum(row.verdict is Verdict.PASS for row in runs), len(runs))
        for runs in list(by_night.values())[-2:]
    )
    return NightlyShift(before, after) if _smaller_tail(before, after) <= _ONE_TAIL else None


def _smaller_tail(before: tuple[int, int], after: tuple[int, int]) -> float:
    """In logarithms, because exact binomials of thousands of runs take seconds."""

    def log_comb(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    passes = before[0] + after[0]
    every_way = log_comb(before[1] + after[1], passes)
    chances = {
        share: math.exp(log_comb(after[1], share) + log_comb(before[1], passes - share) - every_way)
        for share in range(max(0, passes - before[1]), min(passes, after[1]) + 1)
    }
    at_most = sum(chance for share, chance in chances.items() if share <= after[0])
    return min(at_most, 1 - at_most + chances[after[0]])


def pools(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows in groups that may share a pass rate, in the order of each group's first row."""
    grouped: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        grouped.setdefault(_circumstances(row), []).append(row)
    return list(grouped.values())


def _circumstances(row: Row) -> tuple[object, ...]:
    """The digests cover the launch lines. A row of st2's has only its commit to go by."""
    if (known := row.conditions) is None:
        return row.cell, row.source_commit, row.model, row.effort
    return (
        row.cell,
        known.digests.world,
        known.digests.judges,
        known.task_variant,
        known.isolation,
        known.hermetic,
        known.mode,
        known.variant,
        known.variant_digest,
        # A row that does not record its environment goes with the runs that took nothing from it.
        frozenset(known.environment.items()) if known.environment else None,
    )
