"""What a run is likely to cost and take. docs/how-to/run-overnight.md gives the method."""

from __future__ import annotations

import contextlib
import enum
import math
import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass

from runner.cell.corpus import Corpus
from runner.cell.grammar.rubric import MOST_INPUT_TOKENS, MOST_OUTPUT_TOKENS
from runner.cell.model import Cell
from runner.cell.parse import parse_cell
from runner.cell.profile import Profile
from runner.evidence.ledger.history import group_by_cell
from runner.evidence.ledger.row import Row, joined
from runner.evidence.verdict import Verdict
from runner.harness.table import launch_usd
from runner.provider.base import TokenCount
from runner.provider.prices import Prices, sum_usd
from runner.util.errors import UserError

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


def waited_out(corpus: Corpus, history: Iterable[Row]) -> set[str]:
    """The ids of st2's runs that lasted until their timeout, whenever the work was done."""
    found = set()
    by_st2 = (row for row in history if row.conditions is None)
    for name, rows in group_by_cell(by_st2).items():
        with contextlib.suppress(UserError, OSError):  # Its timeout is no longer known.
            cell = parse_cell(corpus.cell_file(name))
            # st2 never ends a lone seat's run early, whatever the timeout was in its day.
            is_never_done = cell.has_a_lone_seat and not cell.canonical
            limit = 0 if is_never_done else cell.timeout if cell.seats else math.inf
            found |= {row.run_id for row in rows if row.seconds >= limit}
    return found


def estimate(
    profile: Profile, history: Sequence[Row], prices: Prices, untimed: Collection[str] = ()
) -> Estimate:
    """`history` is every cell's live runs, oldest first. The `untimed` ones tell only the cost."""
    usable = [row for row in history if row.verdict is not Verdict.INVALID]
    if profile.is_unknown:
        return _of_an_unknown_team(profile.cell, usable, untimed)
    similar = [row for row in usable if row.harness == profile.harness]
    arms = [row for row in similar if row.cell == profile.name]
    own = [row for row in arms if row.variant == profile.cell.variant]
    prior = _prior_usd(profile, prices)
    bases = {Basis.HISTORY: own, Basis.OTHER_ARMS: arms, Basis.SIMILAR: similar}
    for at, (basis, every) in enumerate(bases.items()):
        rows = every[-_RECENT:]
        dollars = [usd for row in rows for usd in _as_this_cell(row, profile, prices)]
        if rows and (dollars or not profile.launches):
            usd = _spread(dollars, len(rows)) if profile.launches else Range()
            seconds = _seconds(profile.cell, [*bases.values()][at:], untimed)
            return Estimate(usd, seconds, basis, len(rows))
    usd_or_none = None if prior is None else _spread([prior], 1)
    return Estimate(usd_or_none, _seconds(profile.cell, (), ()), Basis.PRIOR, 0)


def _of_an_unknown_team(cell: Cell, usable: Sequence[Row], untimed: Collection[str]) -> Estimate:
    """Only what its own runs cost says anything of it."""
    own = [row for row in usable if (row.cell, row.variant) == (cell.name, cell.variant)][-_RECENT:]
    paid = [row.usd for row in own if row.usd]
    usd, basis = _spread(paid, len(paid)) if paid else None, Basis.HISTORY if own else Basis.PRIOR
    return Estimate(usd, _seconds(cell, [own], untimed), basis, len(own))


def _seconds(cell: Cell, bases: Iterable[Sequence[Row]], untimed: Collection[str]) -> Range:
    for rows in bases:
        if samples := [row.seconds for row in rows if row.run_id not in untimed][-_RECENT:]:
            seconds = _spread(samples, len(samples))
            return Range(*(min(value, cell.longest) for value in astuple(seconds)))
    return Range(cell.timeout / 10, cell.timeout / 2, cell.timeout)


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
