"""What several runs of one cell say together. An INVALID run is counted beside, never in."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runner.evidence.ledger.row import Row
from runner.evidence.verdict import Verdict

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Interval:
    low: float
    high: float


@dataclass(frozen=True)
class FlakyJudge:
    """It passed in some of the counted runs and failed in others."""

    name: str
    passed: int
    failed: int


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
    failures = Counter(j for row in rows if row.verdict is Verdict.FAIL for j in row.failed_judges)
    sizes = [k for k in sorted({*range(1, 11), counted}) if 0 < k <= counted]
    return Rates(
        passed=passed,
        failed=failed,
        invalid=verdicts[Verdict.INVALID],
        pass_rate=passed / counted if counted else None,
        wilson_95=wilson(passed, counted) if counted else None,
        pass_at_k={k: pass_at_k(passed, counted, k) for k in sizes},
        pass_hat_k={k: pass_hat_k(passed, counted, k) for k in sizes},
        flaky_judges=tuple(
            FlakyJudge(name, counted - times, times)
            for name, times in sorted(failures.items())
            if times < counted
        ),
    )


def pools(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows in groups that may share a pass rate, in the order of each group's first row."""
    grouped: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        grouped.setdefault((row.cell, *_circumstances(row)), []).append(row)
    return list(grouped.values())


def _circumstances(row: Row) -> tuple[object, ...]:
    """The digests cover the launch lines. A row of st2's has only its commit to go by."""
    if (known := row.conditions) is None:
        return row.source_commit, row.model, row.effort
    digests, isolation = known.digests, (known.isolation, known.hermetic)
    return digests.world, digests.judges, known.task_variant, isolation, known.mode
