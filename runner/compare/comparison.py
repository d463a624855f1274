"""Arms side by side: their pass rates, their prices, and the judges that tell them apart."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from runner.compare.arms import Arm, ArmKind
from runner.compare.caveats import caveats
from runner.compare.difference import ArmDifference, differences
from runner.compare.intervals import mean_rate, rate_interval
from runner.compare.matching import CellSide, MatchedCell, match
from runner.compare.significance import PassCount
from runner.evidence.ledger.row import Row
from runner.evidence.ledger.statistics import Interval
from runner.util.text import one_line, plural


@dataclass(frozen=True)
class ArmSummary:
    """Each mean is over the compared cells, which count once each. None means unknown."""

    name: str
    kind: ArmKind
    night: str | None
    """Its id, if the arm is a night."""
    count: PassCount
    invalid: int
    unpriced: int
    pass_rate: float | None
    interval: Interval | None
    usd_per_run: float | None
    minutes_per_run: float | None
    messages_per_run: float | None
    turns_per_run: float | None

    @property
    def usd_per_pass(self) -> float | None:
        return self._per_pass(self.usd_per_run)

    @property
    def minutes_per_pass(self) -> float | None:
        return self._per_pass(self.minutes_per_run)

    def _per_pass(self, per_run: float | None) -> float | None:
        return per_run / self.pass_rate if per_run is not None and self.pass_rate else None


@dataclass(frozen=True)
class MovedJudge:
    cell: str
    name: str
    counts: Sequence[PassCount]
    """One for each arm."""

    @property
    def spread(self) -> float:
        rates = [count.rate for count in self.counts]
        return max(rates) - min(rates)


@dataclass(frozen=True)
class Comparison:
    arms: Sequence[ArmSummary]
    cells: Sequence[MatchedCell]
    """Those in which every arm has a run that counts."""
    differences: Sequence[ArmDifference]
    """Of every two arms, starting with the first two. There are none without a cell."""
    judges: Sequence[MovedJudge]
    """Those that moved most come first."""
    warnings: Sequence[str]
    rehearsed: bool
    obstacle: str | None
    """Why there is no cell to compare."""
    worse_in_a_pair: Sequence[int] = ()
    """The arms that are worse than the first on all that those two share, if that is more."""

    @property
    def winner(self) -> int | None:
        """The place of the arm that is better than every other."""
        wins = Counter(each.better for each in self.differences)
        return next((at for at in range(len(self.arms)) if wins[at] == len(self.arms) - 1), None)

    @property
    def regressions(self) -> list[int]:
        """The places of the arms that are worse than the first."""
        return sorted({*(it.b for it in self.differences if it.better == 0), *self.worse_in_a_pair})


def compare(arms: Sequence[Arm], *, rehearsed: bool) -> Comparison:
    """Takes two arms or more. It says so if they have nothing to be compared on."""
    matching = match(arms)
    cells = [cell for cell in matching.cells if cell.is_compared]
    judged = [cell for cell in matching.cells if not cell.judges.is_empty]
    summaries = [
        _summary(arm, [c.sides[at] for c in cells], sum(c.sides[at].invalid for c in judged))
        for at, arm in enumerate(arms)
    ]
    moved = [judge for cell in cells for judge in _moved_judges(cell)]
    unpriced = [
        f"The cost of {one_line(arm.name)} is unknown: {plural(arm.unpriced, 'run')} had no price."
        for arm in summaries
        if arm.unpriced
    ]
    found = differences(cells) if cells else []
    # A third arm that skips a judge or a cell must not hide how the others differ there.
    is_narrowed = arms[2:] and (matching.unshared or any(it.judges.others for it in matching.cells))
    shown = {each.b for each in found if each.better == 0}
    others = (at for at in range(1, len(arms)) if is_narrowed and at not in shown)
    worse = [at for at in others if _is_worse(arms[at], arms[0], comparisons=len(arms) - 1)]
    hidden = [
        one_line(
            f"On all the cells and judges that just they share, {arms[at].name} is worse than "
            f"{arms[0].name}. Compare those two alone."
        )
        for at in worse
    ]
    return Comparison(
        arms=summaries,
        cells=cells,
        differences=found,
        judges=sorted(moved, key=lambda judge: -judge.spread),
        warnings=[*hidden, *caveats(arms, matching), *unpriced],
        rehearsed=rehearsed,
        obstacle=None if cells else _obstacle(arms, matching.cells),
        worse_in_a_pair=worse,
    )


def _is_worse(arm: Arm, first: Arm, comparisons: int) -> bool:
    cells = [cell for cell in match([first, arm]).cells if cell.is_compared]
    return any(
        each.better == 0 and (each.p_value or 0) * comparisons <= each.level
        for each in (differences(cells) if cells else ())
    )


def _obstacle(arms: Sequence[Arm], shared: Sequence[MatchedCell]) -> str:
    if empty := [arm.name for arm in arms if not arm.rows]:
        return f"{one_line(empty[0])} has no run"
    if not shared:
        return "they share no cell"
    if all(cell.judges.is_empty for cell in shared):
        return "they share no gating judge"
    return "in each cell that they share, an arm has only INVALID runs"


def _summary(arm: Arm, sides: Sequence[CellSide], invalid: int) -> ArmSummary:
    cells = [[row for row, _ in side.outcomes] for side in sides]
    counts = [side.count for side in sides]

    def mean(of: Callable[[Row], float | None]) -> float | None:
        known = ([value for value in map(of, rows) if value is not None] for rows in cells)
        means = [fmean(values) for values in known if values]
        return fmean(means) if means else None

    unpriced = sum(row.usd is None for rows in cells for row in rows)
    return ArmSummary(
        name=arm.name,
        kind=arm.kind,
        night=arm.rows[0].night if arm.kind is ArmKind.NIGHT and arm.rows else None,
        count=PassCount(sum(it.passed for it in counts), sum(it.counted for it in counts)),
        invalid=invalid,
        unpriced=unpriced,
        pass_rate=mean_rate(counts) if counts else None,
        interval=rate_interval(counts) if counts else None,
        usd_per_run=None if unpriced else mean(lambda row: row.usd),
        minutes_per_run=mean(lambda row: row.seconds / 60),
        messages_per_run=mean(lambda row: row.conditions.messages if row.conditions else None),
        turns_per_run=mean(lambda row: row.conditions.turns if row.conditions else None),
    )


def _moved_judges(cell: MatchedCell) -> Iterator[MovedJudge]:
    sides = [
        Counter(
            (known.passed_judges, known.failed_judges)
            for row, _ in side.outcomes
            if (known := row.conditions)
        )
        for side in cell.sides
    ]

    def count(
        name: str, kinds: Counter[tuple[tuple[str, ...] | None, tuple[str, ...]]]
    ) -> PassCount:
        passes = runs = 0
        for (passed, failed), times in kinds.items():
            if name in failed or passed is None or name in passed:
                passes += 0 if name in failed else times
                runs += times
        return PassCount(passes, runs)

    failing = {name for kinds in sides for _, failed in kinds for name in failed}
    for name in sorted(failing & cell.judges.names):
        judge = MovedJudge(cell.name, name, [count(name, kinds) for kinds in sides])
        if all(each.counted for each in judge.counts) and judge.spread:
            yield judge
