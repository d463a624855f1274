"""Which runs of each arm may be set against each other, and which are left out."""

import enum
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from runner.cell.variant import BASE
from runner.compare.arms import Arm, ArmKind
from runner.compare.significance import PassCount
from runner.evidence.ledger.pairs import Outcome, SharedJudges, shared_judges
from runner.evidence.ledger.row import Row


class Unlike(enum.StrEnum):
    """What set a run apart from the newest of its arm."""

    TASK = "with a paraphrased task"
    VARIANT = "from before the variant changed"
    CELL = "of another version of the cell"
    ENVIRONMENT = "with other values from the environment"
    MODE = "of another kind of rehearsal"


@dataclass(frozen=True)
class CellSide:
    """One arm's runs of one cell."""

    rows: Sequence[Row]
    outcomes: Sequence[Outcome]
    count: PassCount

    @property
    def invalid(self) -> int:
        return len(self.rows) - len(self.outcomes)

    def latest(self, *, passed: bool) -> Row | None:
        return next((row for row, it in reversed(self.outcomes) if it is passed), None)


@dataclass(frozen=True)
class MatchedCell:
    name: str
    sides: Sequence[CellSide]
    """One for each arm."""
    judges: SharedJudges

    @property
    def is_compared(self) -> bool:
        return all(side.outcomes for side in self.sides)


@dataclass
class Matching:
    cells: list[MatchedCell] = field(default_factory=list)
    """Those that every arm ran."""
    unshared: list[str] = field(default_factory=list)
    left_out: dict[tuple[str, Unlike], Counter[str]] = field(default_factory=dict)
    """By arm and reason, the number of runs of each cell."""


def match(arms: Sequence[Arm]) -> Matching:
    """Nights and cells may hold several variants, and each meets only its like."""
    by_variant = all(arm.kind is not ArmKind.VARIANT for arm in arms)
    grouped = [_grouped(arm, by_variant) for arm in arms]
    outdated = [set() if by_variant else _outdated(groups) for groups in grouped]
    found = Matching()
    for key in sorted({key for groups in grouped for key in groups}):
        label, variant = key
        name = label or " / ".join(groups[key][0].cell for groups in grouped if key in groups)
        name += "" if variant == BASE else f" [{variant}]"
        if any(key not in groups for groups in grouped):
            found.unshared.append(name)
            continue
        if stale := [at for at, keys in enumerate(outdated) if key in keys]:
            for at in stale:
                runs = found.left_out.setdefault((arms[at].name, Unlike.VARIANT), Counter())
                runs[name] += len(grouped[at][key])
            continue
        kept = _alike(arms, [groups[key] for groups in grouped], name, found)
        judges = shared_judges(kept)
        found.cells.append(MatchedCell(name, [_side(rows, judges) for rows in kept], judges))
    return found


def cell_version(row: Row) -> Hashable:
    """A row of st2's has only its commit and its launch to go by."""
    if known := row.conditions:
        return known.digests.world, known.digests.judges
    return row.source_commit, row.model, row.effort


def _grouped(arm: Arm, by_variant: bool) -> dict[tuple[str, str], list[Row]]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in arm.rows:
        key = arm.labels.get(row.cell, row.cell), row.variant if by_variant else BASE
        groups.setdefault(key, []).append(row)
    return groups


def _outdated(groups: Mapping[tuple[str, str], Sequence[Row]]) -> set[tuple[str, str]]:
    """The cells that a variant has not run since another cell showed it to have been edited.

    A variant has a digest for each cell, so a cell that was not run again cannot show that itself.
    """
    edits = {key: edit for key, rows in groups.items() if (edit := _last_edit(rows))}
    if not edits:
        return set()
    before, after = max(edits.values(), key=lambda edit: edit[0].completed_at)
    return {
        key
        for key, rows in groups.items()
        if rows[-1].completed_at < after.completed_at
        if not (after.night and rows[-1].night == after.night)
        if not (key in edits and rows[-1].completed_at > before.completed_at)
    }


def _last_edit(rows: Sequence[Row]) -> tuple[Row, Row] | None:
    """The runs just before and after it. An edit of the cell may change the digest too."""
    for after, before in itertools.pairwise(reversed(rows)):
        new, old = after.conditions, before.conditions
        is_redefined = new and old and new.variant_digest != old.variant_digest
        if is_redefined and cell_version(after) == cell_version(before):
            return before, after
    return None


def _side(rows: Sequence[Row], judges: SharedJudges) -> CellSide:
    outcomes = judges.outcomes(rows)
    passed = sum(passed for _, passed in outcomes)
    return CellSide(rows, outcomes, PassCount(passed, len(outcomes)))


def _alike(
    arms: Sequence[Arm], sides: list[list[Row]], name: str, found: Matching
) -> list[list[Row]]:
    """Each arm's newest content, but a version or environment that all arms ran comes first."""

    def narrow(reason: Unlike, of: Callable[[Row], object], shared: bool = False) -> None:
        values = [list(map(of, rows)) for rows in sides]
        wanted = [each[-1] for each in values]
        if reason is Unlike.TASK:
            wanted = [None if None in each else each[-1] for each in values]
        elif shared and wanted.count(wanted[0]) < len(wanted):
            common = set(values[0]).intersection(*values[1:])
            newest = [value for value in reversed(values[0]) if value in common][:1]
            wanted = newest * len(sides) or wanted
        for at, (arm, rows, each) in enumerate(zip(arms, sides, values, strict=True)):
            if dropped := len(each) - each.count(wanted[at]):
                sides[at] = [row for row, it in zip(rows, each, strict=True) if it == wanted[at]]
                found.left_out.setdefault((arm.name, reason), Counter())[name] += dropped

    narrow(Unlike.TASK, lambda row: row.conditions and row.conditions.task_variant)
    narrow(Unlike.VARIANT, lambda row: row.conditions and row.conditions.variant_digest)
    narrow(Unlike.CELL, cell_version, shared=True)
    narrow(Unlike.MODE, lambda row: row.conditions and row.conditions.mode, shared=True)
    # A release that did not record the environment is taken to have used none, as resume does.
    narrow(Unlike.ENVIRONMENT, lambda row: frozenset((row.environment or {}).items()), shared=True)
    return sides
