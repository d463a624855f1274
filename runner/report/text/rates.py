"""Pass rates in words."""

from __future__ import annotations

from collections.abc import Iterator

from runner.evidence.ledger.statistics import Rates
from runner.util.text import one_line


def pass_rate(rates: Rates) -> str:
    if rates.pass_rate is None or rates.wilson_95 is None:
        return "none: no run counts"
    interval = f"{rates.wilson_95.low:.0%} to {rates.wilson_95.high:.0%}"
    return f"{rates.passed}/{rates.counted} = {rates.pass_rate:.0%} (95% Wilson: {interval})"


def rate_lines(rates: Rates) -> Iterator[str]:
    invalid = f"; {rates.invalid} INVALID, not counted" if rates.invalid else ""
    yield f"pass rate {pass_rate(rates)}{invalid}"
    sizes = [k for k in rates.pass_at_k if k in (1, 2, 3, 5, 10, rates.counted)]
    if sizes:
        yield "  ".join(f"pass@{k} {rates.pass_at_k[k]:.0%}" for k in sizes)
        yield "  ".join(f"pass^{k} {rates.pass_hat_k[k]:.0%}" for k in sizes)
    for judge in rates.flaky_judges:
        yield f"flaky judge: {one_line(judge.name)} (passed {judge.passed} of {rates.counted})"
