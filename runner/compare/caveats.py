"""What a reader must know before trusting a comparison."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from runner.compare.arms import Arm, ArmKind
from runner.compare.matching import MatchedCell, Matching
from runner.compare.significance import LEVEL, CellCounts, PassCount, exact_p_value, surplus
from runner.evidence.ledger.pairs import Outcome
from runner.evidence.ledger.row import Conditions
from runner.util.text import one_line, plural

_MOST_NAMED = 4
_NIGHTS_LOOKED_AT = 5


def caveats(arms: Sequence[Arm], matching: Matching) -> list[str]:
    compared = [cell for cell in matching.cells if cell.is_compared]
    found = [
        *_invalid(arms, matching.cells),
        *_machinery(arms, compared),
        *_judges(matching.cells),
        *_content(arms, compared),
        *_reversals(arms, compared),
        *_left_out(matching),
    ]
    return [one_line(text) for text in found]


def named(names: Collection[str]) -> str:
    shown = sorted(names)[:_MOST_NAMED]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


def _each(arms: Sequence[Arm], values: Iterable[object]) -> str:
    return "; ".join(f"{arm.name}: {value}" for arm, value in zip(arms, values, strict=True))


def _invalid(arms: Sequence[Arm], cells: Sequence[MatchedCell]) -> Iterator[str]:
    sides = [[c.sides[at] for c in cells if not c.judges.is_empty] for at in range(len(arms))]
    counts = [sum(side.invalid for side in each) for each in sides]
    if len(set(counts)) > 1:
        runs = [sum(len(side.rows) for side in each) for each in sides]
        shares = (f"{count} of {total}" for count, total in zip(counts, runs, strict=True))
        yield (
            f"The arms have different numbers of INVALID runs ({_each(arms, shares)}). These are "
            "not counted, which flatters an arm if its hardest runs were the ones that broke."
        )


def _machinery(arms: Sequence[Arm], cells: Sequence[MatchedCell]) -> Iterator[str]:
    """Runs are pooled across these, since a CLI may update itself every night."""
    kinds = [
        {
            (known.cli_versions, known.isolation, known.hermetic)
            for cell in cells
            for row, _ in cell.sides[at].outcomes
            if (known := row.conditions)
        }
        for at in range(len(arms))
    ]
    versions = [{version for each, _, _ in arm for version in each} for arm in kinds]
    harnesses = [version.partition(" ")[0] for version in set().union(*versions)]
    if len(harnesses) > len(set(harnesses)):
        listed = _each(arms, (named(each) or "unknown" for each in versions))
        yield f"The CLI version differs between runs ({listed})."
    isolations = [{str(isolation) for _, isolation, _ in arm} for arm in kinds]
    fences = [{f"{how}, hermetic ({full})" if full else how for _, how, full in it} for it in kinds]
    if len(set().union(*isolations)) > 1 or len({frozenset(each) for each in fences if each}) > 1:
        listed = _each(arms, (named(each) or "unknown" for each in fences))
        yield f"The isolation differs between runs ({listed})."


def _judges(cells: Sequence[MatchedCell]) -> Iterator[str]:
    if partly := [cell for cell in cells if cell.judges.others and not cell.judges.is_empty]:
        judges = {f'"{name}"' for cell in partly for name in cell.judges.others}
        yield (
            f"The gating judges differ in {named([cell.name for cell in partly])}. Verdicts are "
            f"by the judges that all arms ran, and so without {named(judges)}."
        )
    if apart := [cell.name for cell in cells if cell.judges.is_empty]:
        yield f"Left out, because the arms share no gating judge there: {named(apart)}."


def _content(arms: Sequence[Arm], cells: Sequence[MatchedCell]) -> Iterator[str]:
    """Within an arm, a cell's runs are alike by now, so any one speaks for all."""

    def differing(of: Callable[[Conditions], object]) -> str:
        names = []
        for cell in cells:
            values = [of(known) for side in cell.sides if (known := side.rows[-1].conditions)]
            names += [cell.name] if any(value != values[0] for value in values) else []
        return named(names)

    kinds = {arm.kind for arm in arms}
    if kinds != {ArmKind.CELL} and (where := differing(lambda it: it.digests.world)):
        yield f"The cell itself changed between the arms' runs of {where}."
    if where := differing(lambda it: it.digests.judges):
        yield f"The judges' definitions or files differ between the arms in {where}."
    if kinds == {ArmKind.NIGHT} and (where := differing(lambda it: it.variant_digest)):
        yield f"What the variant changes differs between the arms in {where}."
    if where := differing(lambda it: it.task_variant):
        yield f"The arms were given different tasks in {where}."
    if where := differing(lambda it: it.environment or None):
        yield f"The arms took different values from the environment in {where}."
    if where := differing(lambda it: it.mode):
        yield f"Stand-ins in one arm meet real CLIs in another in {where}."
    if blind := [c.name for c in cells if any(not side.rows[-1].conditions for side in c.sides)]:
        yield f"st2 wrote runs of {named(blind)}, so their judges and isolation are unknown."


def _reversals(arms: Sequence[Arm], cells: Sequence[MatchedCell]) -> Iterator[str]:
    """Pooling would hide that each of the first two arms has clearly won a night."""
    by_night: dict[str, list[CellCounts]] = {}
    for cell in cells if arms[0].kind is not ArmKind.NIGHT else ():
        first, second = (_by_night(side.outcomes) for side in cell.sides[:2])
        for night in first.keys() & second.keys():
            by_night.setdefault(night, []).append((first[night], second[night]))
    latest = sorted(by_night)[-_NIGHTS_LOOKED_AT:]
    level = LEVEL / max(len(latest), 1)
    won = {surplus(by_night[it]) > 0: it for it in latest if exact_p_value(by_night[it]) <= level}
    if len(won) == 2:
        yield (
            f"The nights disagree: {arms[0].name} won {won[False]}, and {arms[1].name} won "
            f"{won[True]}. Choose one with --night."
        )


def _by_night(outcomes: Sequence[Outcome]) -> dict[str, PassCount]:
    counts = Counter((row.night, passed) for row, passed in outcomes)
    return {
        night: PassCount(counts[night, True], counts[night, True] + counts[night, False])
        for night, _ in counts
        if night
    }


def _left_out(matching: Matching) -> Iterator[str]:
    if matching.unshared:
        yield f"Left out, because not every arm ran there: {named(matching.unshared)}."
    idle = [c.name for c in matching.cells if not (c.is_compared or c.judges.is_empty)]
    if idle:
        yield f"Left out, because an arm has only INVALID runs there: {named(idle)}."
    for (arm, reason), cells in matching.left_out.items():
        yield f"Left out of {arm}: {plural(cells.total(), 'run')} {reason} ({named(cells)})."
