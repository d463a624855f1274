"""A night or an `eval` as Markdown, for a job's summary or a pull request."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from runner.compare.comparison import Comparison
from runner.evidence.verdict import Mode, Verdict
from runner.provider.prices import sum_usd
from runner.report import findings
from runner.report.comparison import comparison_markdown
from runner.report.text import night, trials
from runner.report.text.run import threshold_lines
from runner.report.text.troubles import troubles
from runner.schedule.evals import Trials
from runner.schedule.journal import Entry
from runner.schedule.night.summary import Summary
from runner.util.durations import span
from runner.util.markup import markdown_table, markdown_text
from runner.util.text import dollars, one_line, plural

_MOST_TROUBLES = 20
_MOST_LINES = 12
_LONGEST_LINE = 200
"""With these, the failures stay within the 65,536 characters of a comment on GitHub."""


def write_markdown(path: Path, text: str) -> None:
    """In place, since a CI runner may hold the file open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


def night_markdown(summary: Summary) -> str:
    entries, request = night.owed_entries(summary), summary.request
    worse = [
        f"- {markdown_text(findings.decline_name(it))}: {it.before}, now {it.after}: "
        + markdown_text(findings.decline_certainty(it))
        for it in night.declines_of(summary)
    ]
    blocks = [
        f"## {'Rehearsed night' if request.rehearsed else 'Night'}: {night.tally(entries)}",
        " ".join(map(markdown_text, night.closing_lines(summary))),
        *_body(entries, night.comparison_of(summary), numbered=request.trials > 1),
        *(["### Worse than on the night before", "\n".join(worse)] if worse else []),
    ]
    return _joined(blocks)


def no_night_markdown(why: str) -> str:
    return _joined(["## No night took place", markdown_text(one_line(why, 10 * _LONGEST_LINE))])


def trials_markdown(done: Trials) -> str:
    asked = done.asked
    notes = [
        *threshold_lines(done.by_arm, asked.min_pass_rate),
        *([] if asked.run.mode is Mode.LIVE else [findings.NO_EVIDENCE]),
        *([f"Stopped: {done.halt.why}."] if done.halt else []),
    ]
    blocks = [
        f"## {markdown_text(asked.run.cell)}: {done.verdict}",
        " ".join(map(markdown_text, notes)),
        *_body(done.entries, trials.comparison_of(done), numbered=asked.trials > 1),
    ]
    return _joined(blocks)


def _body(entries: Sequence[Entry], found: Comparison | None, *, numbered: bool) -> Iterator[str]:
    by_cell: dict[str, list[Entry]] = {}
    for entry in entries:
        by_cell.setdefault(entry.label, []).append(entry)
    header = ("Cell", *Verdict, "Not run", "Time", "Cost")
    yield markdown_table(header, (_row(*each) for each in by_cell.items()))
    if found:
        yield from ("### Comparison", comparison_markdown(found).rstrip())
    failures = list(troubles(entries, numbered=numbered))
    yield from ["### What went wrong"] if failures else []
    for trouble in failures[:_MOST_TROUBLES]:
        yield f"**{markdown_text(one_line(trouble.title, 2 * _LONGEST_LINE))}**"
        # Indented, it is a block of code that nothing inside it can end.
        lines = (line[:_LONGEST_LINE] for line in "\n".join(trouble.details).splitlines())
        yield "\n".join(f"    {line.removeprefix('  ')}" for line in list(lines)[:_MOST_LINES])
    if more := len(failures[_MOST_TROUBLES:]):
        yield f"And {plural(more, 'more failure')}."


def _row(name: str, entries: Sequence[Entry]) -> list[str]:
    receipts = [entry.receipt for entry in entries if entry.receipt]
    counts = Counter(receipt.verdict for receipt in receipts)
    return [
        markdown_text(name),
        *(str(counts[verdict]) for verdict in Verdict),
        str(len(entries) - len(receipts)),
        span(sum(receipt.duration_seconds for receipt in receipts)),
        markdown_text(dollars(sum_usd(it.usd for it in entries))),
    ]


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
