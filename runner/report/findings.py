"""A comparison in words and tables, which the terminal, Markdown and the page all show."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, harmonic_mean

from runner.cell.variant import label
from runner.compare.arms import ArmKind
from runner.compare.caveats import named
from runner.compare.comparison import ArmSummary, Comparison
from runner.compare.declines import Decline
from runner.compare.difference import ArmDifference, Tension
from runner.compare.matching import CellSide
from runner.compare.power import ROUND_POINTS, detectable_points, strictest_level, trials_needed
from runner.compare.significance import LEVEL
from runner.evidence.ledger.pairs import SETTLING_EVIDENCE
from runner.evidence.ledger.statistics import Interval
from runner.util.text import dollars, one_line, plural

NO_EVIDENCE = "These are rehearsals: no evidence about any model, and their dollars are scripted."
MOST_JUDGES = 10

Grid = list[list[str]]
"""A table of plain text, with its header first."""

_TENSIONS = {
    Tension.FEW_RUNS: (
        "The interval leaves out 0, but it is an approximation. The exact test decides, and by "
        "that test a gap like this can still be chance."
    ),
    Tension.LOOKED: (
        "That would do for a fixed number of trials. These runs could have stopped early, which "
        "gave chance more tries."
    ),
    Tension.MANY_ARMS: (
        "Alone, these two would differ. Among this many arms, one such gap can be chance."
    ),
    Tension.UNEVEN: (
        "The test leans on the cells with the most runs. With every cell counted once the lead "
        "can be chance, so give the other cells more trials."
    ),
    Tension.WIDE_INTERVAL: (
        "The interval still reaches 0, because it is more cautious than the test, which sets "
        "each cell against itself. The direction is clear, and the size is not."
    ),
}


def headline(found: Comparison) -> str:
    """One sentence: who is better, by how much and at what cost, or that the runs cannot tell."""
    sentence = one_line(_regressions(found) + _answer(found))
    return f"In rehearsal, {sentence}." if found.rehearsed else f"{sentence}."


def _regressions(found: Comparison) -> str:
    """What all arms share may leave out the very judge or cell that one of them fails."""
    if not (worse := [found.arms[at] for at in found.worse_in_a_pair]):
        return ""
    return (
        f"{_listed(worse)} {'are each' if worse[1:] else 'is'} worse than {found.arms[0].name} on "
        f"all that the two share; on only what all {len(found.arms)} arms share, "
    )


def _answer(found: Comparison) -> str:
    arms = found.arms
    the = "the" if found.rehearsed or found.worse_in_a_pair else "The"
    if found.obstacle:
        return f"{the} runs cannot tell anything about {_listed(arms)}: {found.obstacle}"
    cells = _where(found)
    best, second, *_ = sorted(arms, key=lambda arm: -(arm.pass_rate or 0))
    gap = _size((best.pass_rate or 0) - (second.pass_rate or 0))
    rates = f"{percent(best.pass_rate)} against {percent(second.pass_rate)}"
    price = _price(best, second)
    if found.winner is not None:
        rival = second.name if len(arms) == 2 else f"every other arm, and leads {second.name}"
        return f"{best.name} is better than {rival} by {gap}{cells} ({rates}), {price}"
    beaten = {it.a + it.b - it.better for it in found.differences if it.better is not None}
    worse = [arm for at, arm in enumerate(arms) if at in beaten]
    which = f"whether {_listed(arms, 'or')} is better" if len(arms) == 2 else "which arm is best"
    out = f", except that it is not {_listed(worse, 'or')}" if worse else ""
    if gap.startswith("0 "):
        lead = f"{best.name} is level with {second.name} ({rates}), {price}"
    else:
        lead = f"{best.name} leads {second.name} by {gap} ({rates}), {price}"
        lead += ", but that lead can be chance"
    return f"{the} runs cannot tell yet {which}{cells}{out}: {lead}"


def _where(found: Comparison) -> str:
    """Nights meet once for each cell and variant, so there may be fewer cells than rows."""
    firsts = [cell.sides[0].rows[0] for cell in found.cells]
    cells, variants = {row.cell for row in firsts}, {row.variant for row in firsts}
    under = f" under {len(variants)} variants" if len(variants) > 1 else ""
    if len(cells) > 1:
        return f" on these {len(cells)} cells{under}"
    are_cells = all(arm.kind is ArmKind.CELL for arm in found.arms)
    return under if are_cells else f" on {firsts[0].cell}{under}"


def _listed(arms: Sequence[ArmSummary], word: str = "and") -> str:
    *others, last = (arm.name for arm in arms)
    return f"{', '.join(others)} {word} {last}" if others else last


def _price(arm: ArmSummary, other: ArmSummary) -> str:
    own, rival = arm.usd_per_run, other.usd_per_run
    if own is None:
        return "at an unknown cost" + ("" if rival is None else f" against {dollars(rival)} a run")
    if own == rival == 0:
        return "at no cost"
    if dollars(own) == dollars(rival):
        return f"at the same {dollars(own)} a run"
    return (
        f"at {dollars(own)} a run against {'an unknown cost' if rival is None else dollars(rival)}"
    )


def certainty(found: Comparison) -> Iterator[str]:
    """The paragraphs that say how sure the headline is."""
    if len(found.differences) == 1:
        (each,) = found.differences
        confidence = "99%" if each.stopped else "95%"
        yield one_line(
            f"{pair_name(found, each)}: {points(each.estimate)} points "
            f"({confidence} interval {between(each.interval)}). {_test(each)}"
        )
        yield from [_TENSIONS[each.tension]] if each.tension else []
    elif found.differences:
        yield f"The p-values allow for {len(found.differences)} comparisons, by Holm's method."
        for tension, text in _TENSIONS.items():
            if pairs := [pair_name(found, it) for it in found.differences if it.tension is tension]:
                yield one_line(f"{named(pairs)}: {text[0].lower()}{text[1:]}")
    if found.cells and found.winner is None:
        yield _next_step(found)


def _test(each: ArmDifference) -> str:
    if each.p_value is None and (test := each.sequential):
        return (
            f"The sequential test stopped the runs: of {plural(test.pairs, 'pair')}, "
            f"{test.for_a + test.for_b} disagreed, {max(test.for_a, test.for_b)} to "
            f"{min(test.for_a, test.for_b)}. That is evidence of {test.evidence:,.3g}, "
            f"and {SETTLING_EVIDENCE} settles it. The interval is widened for stopping early."
        )
    after = " after a sequential test" if each.sequential else ""
    return (
        f"Exact test, paired by cell: {p_text(each.p_value)}; a winner needs {each.level:g}{after}."
    )


def _next_step(found: Comparison) -> str:
    cells, arms = len(found.cells), len(found.arms)
    # With unequal runs, it is the smaller side that limits what can be seen.
    sizes = (harmonic_mean([side.count.counted for side in cell.sides]) for cell in found.cells)
    trials = max(1, round(fmean(sizes)))
    level = strictest_level(arms, looked=any(it.sequential for it in found.differences))
    reach = detectable_points(cells, trials, level)
    size = f"{plural(trials, 'trial')} of {plural(cells, 'cell')}"
    if len({side.count.counted for cell in found.cells for side in cell.sides}) > 1:
        size = f"The numbers of runs are uneven, and are worth about {size}, which"
    text = (
        f"{size} can detect {plural(reach, 'point')}." if reach else f"{size} cannot name a winner."
    )
    target = next((it for it in ROUND_POINTS if it <= 0.75 * (reach or 100)), None)
    if target is None:
        return text
    more = max(1, trials_needed(cells, target, level) - trials)
    prices = [arm.usd_per_run for arm in found.arms]
    usd = None if None in prices or found.rehearsed else sum(it or 0.0 for it in prices)
    price = f", about {dollars(usd * cells * more)}" if usd else ""
    return (
        f"{text} Detecting {plural(target, 'point')} would take {plural(more, 'more trial')}"
        f"{price} (80% power, at pass rates around 50%)."
    )


def pair_name(found: Comparison, each: ArmDifference) -> str:
    return f"{found.arms[each.b].name} less {found.arms[each.a].name}"


def letters(found: Comparison) -> list[str]:
    return [chr(ord("A") + at % 26) for at in range(len(found.arms))]


def grids(found: Comparison, names: Sequence[str]) -> list[Grid]:
    """Those that have rows. `names` is what to call each arm."""
    made = (grid(found, names) for grid in (pair_grid, cell_grid, judge_grid, arm_grid))
    return [grid for grid in made if grid]


def pair_grid(found: Comparison, names: Sequence[str]) -> Grid:
    """Empty for two arms, whose one difference is in the text."""
    header = ["Difference", "Points", "95% interval", "Test", "Better"]
    rows = [
        [
            f"{names[each.b]} less {names[each.a]}",
            points(each.estimate),
            between(each.interval) + (" (99%)" if each.stopped else ""),
            p_text(each.p_value),
            "cannot tell" if each.better is None else names[each.better],
        ]
        for each in found.differences
    ]
    return [header, *rows] if len(rows) > 1 else []


def cell_grid(found: Comparison, names: Sequence[str]) -> Grid:
    paired = len(found.arms) == 2
    header = ["Cell", *names, *["Points"] * paired]
    rows = [
        [
            cell.name,
            *map(side_text, cell.sides),
            *[points(cell.sides[1].count.rate - cell.sides[0].count.rate)] * paired,
        ]
        for cell in found.cells
    ]
    return [header, *rows] if rows else []


def side_text(side: CellSide) -> str:
    return f"{side.count}{f' +{side.invalid} INVALID' if side.invalid else ''}"


def judge_grid(found: Comparison, names: Sequence[str]) -> Grid:
    header = ["Judge that moved", *names]
    rows = [
        [f"{it.cell}: {it.name}" if len(found.cells) > 1 else it.name, *map(str, it.counts)]
        for it in found.judges[:MOST_JUDGES]
    ]
    if more := len(found.judges) - len(rows):
        rows.append([f"and {more} more, which --json lists", *[""] * len(found.arms)])
    return [header, *rows] if rows else []


def arm_grid(found: Comparison, names: Sequence[str]) -> Grid:
    def known(value: float | None, form: Callable[[float], str]) -> str:
        return "unknown" if value is None else form(value)

    def per_pass(arm: ArmSummary, value: float | None, form: Callable[[float], str]) -> str:
        return known(value, form) if arm.count.passed else "no pass"

    def minutes(value: float) -> str:
        return f"{value:.2f}" if value < 1 else f"{value:,.1f}"

    tenths = "{:,.1f}".format
    lines: dict[str, Callable[[ArmSummary], str]] = {
        "Passed": lambda arm: str(arm.count),
        "Pass rate": lambda arm: percent(arm.pass_rate),
        "95% interval": lambda arm: rate_range(arm.interval),
        "Dollars per run": lambda arm: known(arm.usd_per_run, dollars),
        "Dollars per pass": lambda arm: per_pass(arm, arm.usd_per_pass, dollars),
        "Minutes per run": lambda arm: known(arm.minutes_per_run, minutes),
        "Minutes per pass": lambda arm: per_pass(arm, arm.minutes_per_pass, minutes),
        "Messages per run": lambda arm: known(arm.messages_per_run, tenths),
        "Turns per run": lambda arm: known(arm.turns_per_run, tenths),
    }
    rows = [[name, *map(of, found.arms)] for name, of in lines.items()] if found.cells else []
    if any(arm.night for arm in found.arms):
        rows.insert(0, ["Night", *(arm.night or "-" for arm in found.arms)])
    invalid = ["INVALID runs", *(str(arm.invalid) for arm in found.arms)]
    return [["Arm", *names], *rows, invalid]


def decline_name(decline: Decline) -> str:
    return label(decline.cell, decline.variant)


def decline_certainty(decline: Decline) -> str:
    if decline.adjusted_p_value <= LEVEL:
        sure = "too large a drop for chance"
    elif decline.p_value <= LEVEL:
        sure = "suspect, though among this many cells it can be chance"
    else:
        sure = "can be chance"
    changed = "; the cell or its settings changed in between" if decline.changed else ""
    return f"{sure} ({p_text(decline.p_value)}){changed}"


def percent(rate: float | None) -> str:
    """Never 0% or 100% for a rate that is neither."""
    if rate is None:
        return "unknown"
    digits = 0 if rate in (0, 1) or 0.01 <= rate <= 0.99 else 1
    return f"{rate if digits == 0 else min(max(rate, 0.001), 0.999):.{digits}%}"


def points(difference: float) -> str:
    """With its sign. Only a true zero is shown as 0."""
    size = abs(100 * difference)
    if size < 1e-9:
        return "0"
    return f"{'-' if difference < 0 else '+'}{f'{size:.0f}' if size >= 0.95 else f'{size:.1g}'}"


def between(interval: Interval) -> str:
    return f"{points(interval.low)} to {points(interval.high)}"


def rate_range(interval: Interval | None) -> str:
    return f"{percent(interval.low)} to {percent(interval.high)}" if interval else "unknown"


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return "sequential"
    if p_value < 0.0001:
        return "p < 0.0001"
    # A third digit keeps 0.0504 from passing for 0.05.
    return f"p = {p_value:.{3 if f'{p_value:.2g}' in ('0.05', '0.01') else 2}g}"


def _size(difference: float) -> str:
    size = points(abs(difference)).lstrip("+")
    return f"{size} point{'' if size == '1' else 's'}"
