"""A comparison as a page of its own, or as a part of a night's or a corpus's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner.cell.variant import BASE
from runner.compare.arms import Arm, ArmKind
from runner.compare.comparison import Comparison
from runner.compare.intervals import difference_interval
from runner.compare.matching import MatchedCell
from runner.evidence.ledger.row import Row
from runner.evidence.ledger.statistics import Interval
from runner.report import findings
from runner.report.html.charts import RateChart, cost_chart, nights_chart
from runner.report.html.page import render

MOST_SERIES = 8


@dataclass(frozen=True)
class DifferenceBar:
    """A later arm's pass rate less the first's."""

    arm: int
    estimate: float
    interval: Interval


@dataclass(frozen=True)
class ComparisonView:
    found: Comparison
    overall: Sequence[DifferenceBar]
    cells: Sequence[tuple[MatchedCell, Sequence[DifferenceBar]]]
    """From the largest gain to the largest loss."""
    cost: RateChart | None


@dataclass(frozen=True)
class NightsView:
    names: Sequence[str]
    chart: RateChart
    lettered: bool
    """Its series are the arms of the page's comparison."""


def comparison_view(found: Comparison) -> ComparisonView:
    cells = [(cell, list(_bars(cell))) for cell in found.cells]
    return ComparisonView(
        found=found,
        overall=[
            DifferenceBar(each.b, each.estimate, each.interval)
            for each in found.differences
            if each.a == 0
        ],
        cells=sorted(cells, key=lambda pair: -sum(bar.estimate for bar in pair[1])),
        cost=cost_chart(found),
    )


def nights_view(series: Mapping[str, Sequence[Row]], *, lettered: bool) -> NightsView | None:
    chart = nights_chart(series)
    return NightsView(list(series), chart, lettered) if chart else None


def by_variant(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """In the order of their first runs, but `base` first."""
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.variant, []).append(row)
    return dict(sorted(grouped.items(), key=lambda item: item[0] != BASE))


def example_runs(found: Comparison) -> list[Row]:
    """Each arm's latest passing and failing run of each cell."""
    sides = (side for cell in found.cells for side in cell.sides)
    return [
        row for side in sides for passed in (True, False) if (row := side.latest(passed=passed))
    ]


def comparison_page(
    found: Comparison, arms: Sequence[Arm], history: Sequence[Row], links: Mapping[str, str]
) -> str:
    """`history` has the runs of all nights. `links` leads from a run's id to its page."""
    if all(arm.kind is ArmKind.NIGHT for arm in arms):
        series = dict(list(by_variant(history).items())[:MOST_SERIES])
        nights = nights_view(series, lettered=False)
    else:
        nights = nights_view({arm.name: arm.rows for arm in arms}, lettered=True)
    return render(
        "comparison.html",
        view=comparison_view(found),
        nights=nights,
        links=links,
        findings=findings,
    )


def _bars(cell: MatchedCell) -> Iterator[DifferenceBar]:
    first = cell.sides[0].count
    for at, side in enumerate(cell.sides[1:], 1):
        interval = difference_interval([(first, side.count)])
        yield DifferenceBar(at, side.count.rate - first.rate, interval)
