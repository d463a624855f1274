"""Where the marks of each chart go, in percent of its width and height."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.compare.comparison import Comparison
from runner.compare.intervals import mean_rate, rate_interval
from runner.compare.significance import PassCount
from runner.evidence.ledger.row import Row
from runner.evidence.ledger.statistics import Interval
from runner.evidence.verdict import Verdict
from runner.report.findings import percent, rate_range
from runner.util.text import dollars, plural

MOST_NIGHTS = 30

_CROWDED = 2.5


@dataclass(frozen=True)
class RateMark:
    """A pass rate with its interval."""

    arm: int
    x: float
    rate: float
    interval: Interval
    title: str


@dataclass(frozen=True)
class RateChart:
    series: Sequence[Sequence[RateMark]]
    """A line joins the marks of each."""
    ticks: Sequence[tuple[float, str]]
    axis: str
    missing: Sequence[str] = ()
    """The arms that have no place on the axis."""


def cost_chart(found: Comparison) -> RateChart | None:
    """Against dollars, or against minutes if no arm is known to cost anything."""
    paid = any(arm.usd_per_run for arm in found.arms)
    costs = [arm.usd_per_run if paid else arm.minutes_per_run for arm in found.arms]
    if not (most := max(cost or 0.0 for cost in costs)):
        return None
    step = _round_step(most * 1.08 / 4)
    end = step * math.ceil(most * 1.08 / step)
    marks: list[RateMark] = []
    for at, (arm, cost) in enumerate(zip(found.arms, costs, strict=True)):
        if cost is None or arm.pass_rate is None or arm.interval is None:
            continue
        x, rate = 100 * cost / end, arm.pass_rate
        # Arms that are alike would hide each other.
        while any(abs(it.x - x) < _CROWDED and abs(it.rate - rate) < 0.08 for it in marks):
            x += _CROWDED
        price = dollars(cost) if paid else f"{cost:.2f} minutes"
        title = f"{arm.name}: {percent(rate)} ({rate_range(arm.interval)}) at {price} a run"
        marks.append(RateMark(at, x, rate, arm.interval, title))
    values = [step * n for n in range(round(end / step) + 1)]
    digits = max(0 if step >= 1 else 2, -math.floor(math.log10(step)))
    return RateChart(
        series=[[mark] for mark in marks],
        ticks=[(100 * it / end, f"${it:,.{digits}f}" if paid else f"{it:g}") for it in values],
        axis="dollars per run" if paid else "minutes per run",
        missing=[arm.name for arm, cost in zip(found.arms, costs, strict=True) if cost is None],
    )


def nights_chart(series: Mapping[str, Sequence[Row]]) -> RateChart | None:
    """Each series' mean pass rate on each of the latest nights. None with fewer than two."""
    started: dict[str, str] = {}
    tallies: list[dict[str, dict[str, list[bool]]]] = [{} for _ in series]
    for tally, rows in zip(tallies, series.values(), strict=True):
        for row in rows:
            if (night := row.night) and row.verdict is not Verdict.INVALID:
                started[night] = min(started.get(night, row.completed_at), row.completed_at)
                verdicts = tally.setdefault(night, {}).setdefault(row.cell, [])
                verdicts.append(row.verdict is Verdict.PASS)
    nights = sorted(started, key=started.__getitem__)[-MOST_NIGHTS:]
    if len(nights) < 2:
        return None
    room = 100 / len(nights)
    apart = min(1.0, 0.6 * room / len(series))

    def mark(arm: int, name: str, place: int) -> RateMark:
        night = nights[place]
        counts = [PassCount(sum(each), len(each)) for each in tallies[arm][night].values()]
        runs = plural(sum(count.counted for count in counts), "run")
        rate, interval = mean_rate(counts), rate_interval(counts)
        title = (
            f"{name}, night {night}: {percent(rate)} ({rate_range(interval)}), "
            f"{runs} of {plural(len(counts), 'cell')}"
        )
        x = room * (place + 0.5) + apart * (arm - (len(series) - 1) / 2)
        return RateMark(arm, x, rate, interval, title)

    labelled = range(len(nights) - 1, -1, -math.ceil(len(nights) / 6))
    return RateChart(
        series=[
            [mark(arm, name, place) for place, night in enumerate(nights) if night in tallies[arm]]
            for arm, name in enumerate(series)
        ],
        ticks=[(room * (place + 0.5), started[nights[place]][5:10]) for place in labelled],
        axis="night (month and day)",
    )


def _round_step(least: float) -> float:
    unit = math.pow(10, math.floor(math.log10(least)))
    return next(unit * size for size in (1, 2, 5, 10) if unit * size >= least)
