"""A comparison, and the cells that got worse, for a terminal."""

from collections.abc import Iterator, Sequence

from runner.compare.comparison import Comparison
from runner.compare.declines import Decline
from runner.compare.significance import LEVEL
from runner.report import findings
from runner.report.text.columns import as_text, columns, wrapped
from runner.util.text import one_line

_LONGEST_HEADING = 20
_MOST_IN_FULL = 10


@as_text
def comparison_text(found: Comparison) -> Iterator[str]:
    # The answer stays on one line, so that `head -1` and a chat message get all of it.
    yield findings.headline(found)
    if found.rehearsed:
        yield findings.NO_EVIDENCE
    for paragraph in findings.certainty(found):
        yield from wrapped(paragraph)
    names = [one_line(arm.name) for arm in found.arms]
    if max(map(len, names)) > _LONGEST_HEADING:
        yield ""
        yield from map("{}: {}".format, findings.letters(found), names)
        names = findings.letters(found)
    for grid in findings.grids(found, names):
        yield from ("", *columns(grid))
    if found.warnings:
        yield ""
    for warning in found.warnings:
        yield from wrapped(f"warning: {warning}")


def decline_lines(declines: Sequence[Decline]) -> list[str]:
    """They must be surest first. There are no lines if nothing got worse."""
    lines = ["Worse than on the night before:"] if declines else []
    in_full = max(_MOST_IN_FULL, sum(each.p_value <= LEVEL for each in declines))
    for each in declines[:in_full]:
        name, sure = one_line(findings.decline_name(each)), findings.decline_certainty(each)
        lines += wrapped(f"{name}: {each.before}, now {each.after}: {sure}", "  ")
    if rest := ", ".join(map(findings.decline_name, declines[in_full:])):
        lines += wrapped(f"These too, and each can be chance: {rest}", "  ")
    return lines
