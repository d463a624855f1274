"""A comparison, and the cells that got worse, for a terminal."""

from collections.abc import Iterator, Sequence

from runner.compare.comparison import Comparison
from runner.compare.declines import Decline
from runner.report import findings
from runner.report.findings import Grid
from runner.report.text.columns import as_text, columns, wrapped
from runner.util.text import one_line


@as_text
def comparison_text(found: Comparison) -> Iterator[str]:
    # The answer stays on one line, so that `head -1` and a chat message get all of it.
    yield findings.headline(found)
    if found.rehearsed:
        yield findings.NO_EVIDENCE
    for paragraph in findings.certainty(found):
        yield from wrapped(paragraph)
    for grid in (findings.pair_grid, findings.cell_grid, findings.judge_grid, findings.arm_grid):
        yield from _table(grid(found))
    if found.warnings:
        yield ""
    for warning in found.warnings:
        yield from wrapped(f"warning: {warning}")


def decline_lines(declines: Sequence[Decline]) -> list[str]:
    """No lines if nothing got worse."""
    lines = ["Worse than on the night before:"] if declines else []
    for each in declines:
        name, sure = one_line(findings.decline_name(each)), findings.decline_certainty(each)
        lines += wrapped(f"{name}: {each.before}, now {each.after}: {sure}", "  ")
    return lines


def _table(grid: Grid) -> list[str]:
    return ["", *columns(grid)] if grid else []
