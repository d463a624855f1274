"""The cells that got worse on one night."""

from collections.abc import Iterable
from dataclasses import dataclass

from runner.compare.arms import Arm, ArmKind
from runner.compare.matching import MatchedCell, cell_version, match
from runner.compare.significance import PassCount, exact_p_value, holm, null_variance
from runner.evidence.ledger.row import Row
from runner.evidence.verdict import Verdict


@dataclass(frozen=True)
class Decline:
    cell: str
    variant: str
    previous_night: str
    before: PassCount
    after: PassCount
    p_value: float
    adjusted_p_value: float
    """Allowing for all the cells that were looked at: among many, one will drop by chance."""
    changed: bool
    """The cell, the variant, the task or the environment was not the same on both nights."""
    passing: Row
    """A run of the earlier night."""
    failing: Row


def declines(rows: Iterable[Row], night: str) -> list[Decline]:
    """Against the latest earlier night that counted a run of that cell and variant. Surest first.

    The rows must be oldest first.
    """
    history: dict[tuple[str, str], dict[str, list[Row]]] = {}
    for row in rows:
        if (ran := row.night) and row.verdict is not Verdict.INVALID:
            history.setdefault((row.cell, row.variant), {}).setdefault(ran, []).append(row)
    cells: list[MatchedCell] = []
    for nights in history.values():
        if night in nights and (place := list(nights).index(night)):
            both = (list(nights)[place - 1], night)
            cells += match([Arm(each, nights[each], ArmKind.NIGHT) for each in both]).cells
    counts = [(cell, (cell.sides[0].count, cell.sides[1].count)) for cell in cells]
    # A cell that always passed or always failed could not have shown a drop, so it costs nothing.
    tested = [(cell, pair) for cell, pair in counts if cell.is_compared and null_variance(pair)]
    p_values = [exact_p_value([pair]) for _, pair in tested]
    found = [
        _decline(cell, p_value, adjusted)
        for (cell, pair), p_value, adjusted in zip(tested, p_values, holm(p_values), strict=True)
        if pair[1].rate < pair[0].rate
    ]
    return sorted(found, key=lambda each: (each.p_value, each.cell, each.variant))


def _decline(cell: MatchedCell, p_value: float, adjusted: float) -> Decline:
    before, after = cell.sides
    passing = next(row for row, passed in reversed(before.outcomes) if passed)
    failing = next(row for row, passed in reversed(after.outcomes) if not passed)
    return Decline(
        cell=failing.cell,
        variant=failing.variant,
        previous_night=passing.night or "",
        before=before.count,
        after=after.count,
        p_value=p_value,
        adjusted_p_value=adjusted,
        changed=_content(passing) != _content(failing),
        passing=passing,
        failing=failing,
    )


def _content(row: Row) -> object:
    known = row.conditions
    rest = known and (known.variant_digest, known.task_variant, known.environment or None)
    return cell_version(row), rest
