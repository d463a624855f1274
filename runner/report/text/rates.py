"""Pass rates in words."""

from __future__ import annotations

from collections.abc import Iterator

from runner.evidence.ledger.statistics import Rates
from runner.util.text import one_line


def rate_lines(rates: Rates) -> Iterator[str]:
    invalid = f"; {rates.invalid} INVALID, not counted" if rates.invalid else ""
    yield f"pass rate {rates}{invalid}"
    sizes = [k for k in rates.pass_at_k if k in (1, 2, 3, 5, 10, rates.counted)]
    if sizes:
        yield "  ".join(f"pass@{k} {rates.pass_at_k[k]:.0%}" for k in sizes)
        yield "  ".join(f"pass^{k} {rates.pass_hat_k[k]:.0%}" for k in sizes)
    for judge in rates.flaky_judges:
        yield f"flaky judge: {one_line(judge.name)} (passed {judge.passed} of {rates.counted})"
