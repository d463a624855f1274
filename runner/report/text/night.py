"""The morning summary, as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from runner.cell.variant import label
from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.compare.declines import Decline, declines
from runner.evidence.ledger.history import in_order
from runner.evidence.ledger.row import NOTHING, row_of
from runner.evidence.ledger.statistics import rates
from runner.evidence.verdict import Verdict
from runner.report.comparison import comparison_json
from runner.report.text.columns import as_text, columns, wrapped
from runner.report.text.comparison import comparison_text, decline_lines
from runner.report.text.preview import NOTHING_TO_RUN
from runner.report.text.run import judge_lines, rate_lines
from runner.schedule.arms import DECIDED
from runner.schedule.journal import Entry, Fate
from runner.schedule.night.flow import Summary
from runner.schedule.night.request import NightRequest
from runner.schedule.night.state import SUMMARY_SCHEMA, StateFolder
from runner.util import codec
from runner.util.clock import iso_time
from runner.util.durations import span
from runner.util.files import write_atomic
from runner.util.text import dollars, one_line


def write_summary(summary: Summary) -> None:
    path = summary.request.state.summary
    write_atomic(path, summary_text(summary))
    write_atomic(path.with_suffix(".json"), summary_json(summary))


def summary_json(summary: Summary) -> str:
    """The rates of its `summary` are the first arm's."""
    by_arm = {
        variant: {cell: rates(rows) for cell, rows in cells.items()}
        for variant, cells in summary.rows.items()
    }
    found = _comparison(summary)
    document = {
        "schema": SUMMARY_SCHEMA,
        "night": summary.night,
        "mode": summary.request.mode,
        "started_at": iso_time(summary.started_at),
        "completed_at": iso_time(summary.ended_at) if summary.ended_at else None,
        "runs": [_entry_json(entry) for entry in summary.entries],
        "summary": by_arm[summary.request.variants[0]],
        "variants": by_arm,
        "comparison": comparison_json(found) if found else None,
        "got_worse": [_decline_json(each) for each in _declines(summary)],
        "spent_usd": summary.spent,
        "budget_usd": summary.request.budget,
        "stopped": summary.halt.why if summary.halt else None,
        "exit_code": summary.exit_code if summary.ended_at else None,
    }
    return codec.to_json(document)


def _comparison(summary: Summary) -> Comparison | None:
    if len(summary.rows) < 2 or not summary.ended_at:
        return None
    arms = [
        Arm(variant, in_order([row for rows in cells.values() for row in rows]))
        for variant, cells in summary.rows.items()
    ]
    return compare(arms, rehearsed=summary.request.rehearsed)


def _declines(summary: Summary) -> list[Decline]:
    if not summary.earlier:
        return []
    own = (row for cells in summary.rows.values() for rows in cells.values() for row in rows)
    return declines(in_order([*summary.earlier, *own]), summary.night)


def _decline_json(each: Decline) -> dict[str, Any]:
    runs = {"passing": each.passing.run_id, "failing": each.failing.run_id}
    return vars(each) | runs


def _entry_json(entry: Entry) -> dict[str, Any]:
    receipt = entry.receipt
    return {
        "cell": entry.cell,
        "variant": entry.variant,
        "trial": entry.trial,
        "state": entry.fate,
        "run_id": receipt and receipt.run_id,
        "verdict": receipt and receipt.verdict,
        "reason": receipt and receipt.reason,
        "detail": receipt.detail if receipt else entry.note,
        "score": receipt and row_of(receipt).score,
        "duration_seconds": receipt and receipt.duration_seconds,
        "api_equivalent_usd": receipt and receipt.usage.api_equivalent_usd,
    }


@as_text
def summary_text(summary: Summary) -> Iterator[str]:
    request, entries = summary.request, summary.entries
    if summary.halt and summary.halt.why == DECIDED:
        entries = tuple(entry for entry in entries if entry.fate is not Fate.NOT_REACHED)
    kind = "rehearsed night" if request.rehearsed else "night"
    took = span(summary.ended_at - summary.started_at) if summary.ended_at else "not finished"
    yield f"== {kind} of {iso_time(summary.started_at)} ({took}) =="
    yield from columns([("CELL", "RESULT", "SCORE", "TIME", "USD", "WHEN"), *map(_row, entries)])
    for entry in entries:
        yield from _failure(entry, request)
    if found := _comparison(summary):
        yield from ("", comparison_text(found).rstrip())
    for variant, cells in summary.rows.items() if request.trials > 1 and not found else ():
        for cell, rows in cells.items():
            yield from ("", f"{one_line(label(cell, variant))}:")
            yield from (f"  {line}" for line in rate_lines(rates(rows)))
    if worse := _declines(summary):
        yield from ("", *decline_lines(worse))
    yield ""
    if request.rehearsed:
        yield "A rehearsal: free, and no evidence about any model. Its dollars are scripted."
    cap = "" if request.budget is None else f" of a budget of {dollars(request.budget)}"
    yield f"Spent in this night, over all its resumes: {dollars(summary.spent)}{cap}."
    if all(entry.fate is Fate.SKIPPED for entry in entries):
        yield NOTHING_TO_RUN
    if summary.halt:
        yield from wrapped(f"Stopped: {summary.halt.why}.")
    if not summary.ended_at:
        yield "This night is still running, or was killed. To resume, repeat it without --fresh."
    elif any(entry.receipt for entry in entries):
        named = ["--state-dir", str(request.state.path)]
        usual = request.state == StateFolder.of(request.corpus)
        yield f"As HTML: {shlex.join(['cellrun', 'report', '--night', *([] if usual else named)])}"
    counts = Counter(entry.receipt.verdict if entry.receipt else None for entry in entries)
    verdicts = " / ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
    yield f"NIGHT: {verdicts} / {counts[None]} not run"


def _row(entry: Entry) -> tuple[str, ...]:
    if not (receipt := entry.receipt):
        return entry.label, entry.fate.replace("-", " "), *[NOTHING] * 4
    return (
        entry.label,
        receipt.verdict,
        row_of(receipt).score,
        span(receipt.duration_seconds),
        dollars(receipt.usage.api_equivalent_usd),
        "tonight" if entry.fate is Fate.RAN else "earlier (skipped)",
    )


def _failure(entry: Entry, request: NightRequest) -> Iterator[str]:
    receipt = entry.receipt
    if entry.fate is Fate.LOST:
        yield from ("", one_line(f"{entry.label}: {entry.note}"))
    elif entry.fate in (Fate.REFUSED, Fate.OVER_BUDGET):
        yield from ("", one_line(f"{entry.label} was not started: {entry.note}"))
    if not receipt or (receipt.verdict is Verdict.PASS and not receipt.survivors):
        return
    yield from ("", one_line(f"{entry.label}: {receipt.verdict} ({receipt.reason or 'cleanup'})"))
    if receipt.verdict is Verdict.INVALID:
        yield from wrapped(receipt.detail, "  ")
    else:
        yield from (line for j in receipt.gating if not j.passed for line in judge_lines(j))
    if receipt.survivors:
        yield f"  still running after cleanup: {one_line(', '.join(receipt.survivors))}"
    yield f"  run: {request.journal.runs / receipt.run_id}"
