"""What a run is likely to cost and take. docs/how-to/run-overnight.md gives the method."""

from __future__ import annotations

import enum
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from runner.cell.grammar.rubric import MOST_INPUT_TOKENS, MOST_OUTPUT_TOKENS
from runner.cell.profile import Profile
from runner.evidence.ledger.row import Row, joined
from runner.evidence.verdict import Verdict
from runner.harness.table import launch_usd
from runner.provider.base import TokenCount
from runner.provider.prices import Prices, sum_usd

GRADING = TokenCount(input=MOST_INPUT_TOKENS, output=MOST_OUTPUT_TOKENS)
_RECENT = 10


class Basis(enum.StrEnum):
    HISTORY = "history"
    OTHER_ARMS = "other-arms"
    SIMILAR = "similar"
    PRIOR = "prior"


@dataclass(frozen=True)
class Range:
    low: float = 0.0
    expected: float = 0.0
    high: float = 0.0

    def times(self, factor: float) -> Range:
        return Range(*(round(value * factor, 6) for value in astuple(self)))


@dataclass(frozen=True)
class Estimate:
    usd: Range | None
    """None if a model has no price, or a launch does not say which it uses."""
    seconds: Range
    basis: Basis
    runs: int
    """How many it rests on."""


def total(ranges: Iterable[Range]) -> Range:
    return Range(*(round(sum(values), 6) for values in zip(*map(astuple, ranges), strict=True)))


def estimate(profile: Profile, history: Sequence[Row], prices: Prices) -> Estimate:
    """`history` is every cell's live runs, oldest first."""
    usable = [row for row in history if row.verdict is not Verdict.INVALID]
    similar = [row for row in usable if row.harness == profile.harness]
    arms = [row for row in similar if row.cell == profile.name]
    own = [row for row in arms if row.variant == profile.cell.variant]
    prior = _prior_usd(profile, prices)
    for basis, every in ((Basis.HISTORY, own), (Basis.OTHER_ARMS, arms), (Basis.SIMILAR, similar)):
        rows = every[-_RECENT:]
        dollars = [usd for row in rows for usd in _as_this_cell(row, profile, prices)]
        if rows and (dollars or not profile.launches):
            seconds = _spread([row.seconds for row in rows], len(rows))
            bounded = Range(*(min(value, profile.cell.longest) for value in astuple(seconds)))
            usd = _spread(dollars, len(rows)) if profile.launches else Range()
            return Estimate(usd, bounded, basis, len(rows))
    limit = profile.cell.timeout
    usd_or_none = None if prior is None else _spread([prior], 1)
    return Estimate(usd_or_none, Range(limit / 10, limit / 2, limit), Basis.PRIOR, 0)


def _spread(samples: Sequence[float], runs: int) -> Range:
    """One run says little: the range is then half to double, and it narrows with more."""
    slack = 1 + 1 / runs
    return Range(min(samples) / slack, statistics.fmean(samples), max(samples) * slack).times(1)


def _prior_usd(profile: Profile, prices: Prices) -> float | None:
    return sum_usd(
        launch_usd(it, GRADING if it in profile.graders else it.cli.prior, prices)
        for it in profile.launches
    )


def _as_this_cell(row: Row, profile: Profile, prices: Prices) -> list[float]:
    """A past run's tokens at today's prices, and what it cost then if its models were the same."""
    found = []
    shares = [
        launch_usd(launch, row.tokens[launch.harness], prices)
        if any(astuple(row.tokens.get(launch.harness, TokenCount())))
        else None
        for launch in profile.launches
    ]
    if None not in shares:
        harnesses = [launch.harness for launch in profile.launches]
        pairs = zip(shares, harnesses, strict=True)
        found.append(sum((usd or 0) / harnesses.count(harness) for usd, harness in pairs))
    if row.usd and row.model == joined(launch.model for launch in profile.launches):
        found.append(row.usd)
    is_own = (row.cell, row.variant) == (profile.name, profile.cell.variant)
    scale = 1 if is_own else profile.model_seats / max(row.model_seats, 1)
    return [usd * scale for usd in found]
