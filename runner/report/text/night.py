"""The morning summary, as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from runner.cell.variant import label
from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.compare.declines import Decline, declines
from runner.evidence.ledger.history import in_order
from runner.evidence.ledger.row import NOTHING, row_of
from runner.evidence.ledger.statistics import rates
from runner.evidence.verdict import ExitCode, Verdict
from runner.report.comparison import comparison_json
from runner.report.text.columns import as_text, columns, wrapped
from runner.report.text.comparison import comparison_text, decline_lines
from runner.report.text.preview import NOTHING_TO_RUN
from runner.report.text.run import rate_lines, threshold_lines
from runner.report.text.troubles import troubles
from runner.schedule.arms import DECIDED
from runner.schedule.journal import Entry, Fate
from runner.schedule.night.state import SUMMARY_SCHEMA, StateFolder
from runner.schedule.night.summary import Summary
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
    found = comparison_of(summary)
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
        "got_worse": [_decline_json(each) for each in declines_of(summary)],
        "spent_usd": summary.spent,
        "budget_usd": summary.request.budget,
        "stopped": summary.halt.why if summary.halt else None,
        "waiting": summary.waiting,
        "exit_code": summary.exit_code if summary.ended_at else None,
    }
    return codec.to_json(document)


def comparison_of(summary: Summary) -> Comparison | None:
    if len(summary.rows) < 2 or not summary.ended_at:
        return None
    arms = [Arm(variant, in_order(rows)) for variant, rows in summary.by_arm.items()]
    return compare(arms, rehearsed=summary.request.rehearsed)


def declines_of(summary: Summary) -> list[Decline]:
    if not summary.earlier:
        return []
    own = (row for rows in summary.by_arm.values() for row in rows)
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
        "api_equivalent_usd": entry.usd if receipt or entry.fate is Fate.LOST else None,
    }


def tally(entries: Iterable[Entry]) -> str:
    counts = Counter(entry.receipt.verdict if entry.receipt else None for entry in entries)
    verdicts = " / ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
    return f"{verdicts} / {counts[None]} not run"


def owed_entries(summary: Summary) -> list[Entry]:
    """Without the trials that an early decision made needless."""
    is_decided = summary.halt and summary.halt.why == DECIDED
    return [it for it in summary.entries if not (is_decided and it.fate is Fate.NOT_REACHED)]


def headline(summary: Summary) -> str:
    kind = "rehearsed night" if summary.request.rehearsed else "night"
    why = summary.waiting or (summary.halt and summary.halt.why) or _first_cut(summary.entries)
    return f"{kind}: {tally(owed_entries(summary))}{f'; {why}' if why else ''}"


def _first_cut(entries: Iterable[Entry]) -> str | None:
    """What a limit did to a run, in a night that went on to its end."""
    for entry in entries:
        if entry.exit_code is ExitCode.STOPPED:
            return one_line(f"{entry.label}: {entry.note or 'the budget stopped it'}")
    return None


def closing_lines(summary: Summary) -> Iterator[str]:
    request = summary.request
    yield from threshold_lines(summary.by_arm, request.min_pass_rate)
    if request.rehearsed:
        yield "A rehearsal: free, and no evidence about any model. Its dollars are scripted."
    cap = "" if request.budget is None else f" of a budget of {dollars(request.budget)}"
    yield f"Spent in this night, over all its resumes: {dollars(summary.spent)}{cap}."
    shown = {entry.receipt.run_id for entry in summary.entries if entry.receipt}
    for row in (it for rows in summary.by_arm.values() for it in rows if it.run_id not in shown):
        if row.verdict is Verdict.FAIL:
            yield f"An earlier run of {one_line(row.cell)} in this night failed: {row.run_id}."
    if all(entry.fate is Fate.SKIPPED for entry in summary.entries):
        yield NOTHING_TO_RUN
    if summary.halt:
        yield f"Stopped: {summary.halt.why}."
    if summary.waiting:
        yield f"Waiting: {summary.waiting}."


@as_text
def summary_text(summary: Summary) -> Iterator[str]:
    request, entries = summary.request, owed_entries(summary)
    kind, numbered = "rehearsed night" if request.rehearsed else "night", request.trials > 1
    took = span(summary.seconds) if summary.ended_at else "not finished"
    yield f"== {kind} of {iso_time(summary.started_at)} ({took}) =="
    rows = (_row(entry, numbered=numbered) for entry in entries)
    yield from columns([("CELL", "RESULT", "SCORE", "TIME", "USD", "WHEN"), *rows])
    for trouble in troubles(entries, numbered=numbered):
        yield from ("", trouble.title, *trouble.details)
        yield from (f"  run: {request.journal.runs / it}" for it in trouble.run_ids[:1])
    if found := comparison_of(summary):
        yield from ("", comparison_text(found).rstrip())
    for variant, cells in summary.rows.items() if numbered and not found else ():
        for cell, runs in cells.items():
            yield from ("", f"{one_line(label(cell, variant))}:")
            yield from (f"  {line}" for line in rate_lines(rates(runs)))
    if worse := declines_of(summary):
        yield from ("", *decline_lines(worse))
    yield ""
    yield from (line for text in closing_lines(summary) for line in wrapped(text))
    if not summary.ended_at:
        yield "This night is still running, or was killed. To resume, repeat it without --fresh."
    elif any(entry.receipt for entry in entries):
        named = ["--state-dir", str(request.state.path)]
        usual = request.state == StateFolder.of(request.corpus)
        yield f"As HTML: {shlex.join(['cellrun', 'report', '--night', *([] if usual else named)])}"
    yield f"NIGHT: {tally(entries)}"


def _row(entry: Entry, *, numbered: bool) -> tuple[str, ...]:
    name = label(entry.cell, entry.variant, entry.trial if numbered else None)
    if not (receipt := entry.receipt):
        usd = dollars(entry.usd) if entry.fate is Fate.LOST else NOTHING
        return name, entry.fate.replace("-", " "), NOTHING, NOTHING, usd, NOTHING
    return (
        name,
        receipt.verdict,
        row_of(receipt).score,
        span(receipt.duration_seconds),
        dollars(receipt.usage.api_equivalent_usd),
        "tonight" if entry.fate is Fate.RAN else "earlier (skipped)",
    )
