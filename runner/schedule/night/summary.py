"""The morning summary."""

from __future__ import annotations

import enum
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.evidence.ledger.row import NOTHING, row_of
from runner.evidence.ledger.statistics import Rates, rates
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Verdict
from runner.report.junit import Unstarted
from runner.report.text.columns import columns, wrapped
from runner.report.text.preview import NOTHING_TO_RUN
from runner.report.text.rates import rate_lines
from runner.report.text.run import judge_lines
from runner.schedule.budget import spent
from runner.schedule.guards import Halt
from runner.schedule.journal import Attempt
from runner.schedule.night.agenda import Agenda
from runner.schedule.night.request import NightRequest
from runner.schedule.state import StateFolder
from runner.util import codec
from runner.util.clock import iso_time
from runner.util.durations import span
from runner.util.files import write_atomic
from runner.util.text import dollars, one_line

SCHEMA = 1


class Fate(enum.StrEnum):
    RAN = "ran"
    SKIPPED = "skipped"
    """An earlier result stands."""
    REFUSED = "refused"
    OVER_BUDGET = "over-budget"
    NOT_REACHED = "not-reached"


@dataclass(frozen=True)
class Entry:
    cell: str
    trial: int
    fate: Fate
    receipt: Receipt | None = None
    note: str = ""


@dataclass(frozen=True)
class Summary:
    request: NightRequest
    entries: tuple[Entry, ...]
    rates: Mapping[str, Rates]
    """By cell, over all of the night's like runs: a FAIL that was retried still counts."""
    spent: float | None
    halt: Halt | None
    started_at: float
    ended_at: float | None
    """None while the night goes on."""

    @property
    def exit_code(self) -> ExitCode:
        """The gravest: a signal, a guard, an INVALID, a FAIL."""
        unrun = {Fate.REFUSED: ExitCode.INVALID, Fate.OVER_BUDGET: ExitCode.STOPPED}
        codes = [
            entry.receipt.exit_code if entry.receipt else unrun.get(entry.fate, ExitCode.PASS)
            for entry in self.entries
        ]
        return max([*codes, self.halt.exit_code if self.halt else ExitCode.PASS])

    def outcomes(self) -> list[Receipt | Unstarted]:
        return [
            entry.receipt or Unstarted(entry.cell, entry.note, error=entry.fate is Fate.REFUSED)
            for entry in self.entries
        ]

    def to_json(self) -> str:
        document = {
            "schema": SCHEMA,
            "mode": self.request.mode,
            "started_at": iso_time(self.started_at),
            "completed_at": iso_time(self.ended_at) if self.ended_at else None,
            "runs": [_entry_json(entry) for entry in self.entries],
            "summary": self.rates,
            "spent_usd": self.spent,
            "budget_usd": self.request.budget,
            "stopped": self.halt.why if self.halt else None,
            "exit_code": self.exit_code if self.ended_at else None,
        }
        return codec.to_json(document)

    def to_text(self) -> str:
        return "".join(f"{line}\n" for line in _lines(self))


def summarise(
    agenda: Agenda,
    entries: Sequence[Entry],
    attempts: Sequence[Attempt],
    halt: Halt | None,
    started_at: float,
    *,
    finished: bool,
) -> Summary:
    """`entries` are for the runs that the night has come to."""
    reached = {(entry.cell, entry.trial): entry for entry in entries}
    by_cell: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        by_cell.setdefault(attempt.cell, []).append(attempt)
    every, found = [], {}
    for item in agenda.items:
        for trial in range(1, agenda.request.trials + 1):
            kept = item.standing.kept.get(trial)
            fate, note = (Fate.SKIPPED, "") if kept else (Fate.NOT_REACHED, "not reached")
            every.append(reached.get((item.name, trial), Entry(item.name, trial, fate, kept, note)))
        results = (item.wanted.result_of(each) for each in by_cell.get(item.name, ()))
        found[item.name] = rates([row_of(result) for result in results if result])
    return Summary(
        request=agenda.request,
        entries=tuple(every),
        rates=found,
        spent=spent(attempts, agenda.prices),
        halt=halt,
        started_at=started_at,
        ended_at=time.time() if finished else None,
    )


def write_summary(state: StateFolder, summary: Summary) -> None:
    write_atomic(state.summary, summary.to_text())
    write_atomic(state.summary.with_suffix(".json"), summary.to_json())


def _entry_json(entry: Entry) -> dict[str, Any]:
    receipt = entry.receipt
    return {
        "cell": entry.cell,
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


def _lines(summary: Summary) -> Iterator[str]:
    request, entries = summary.request, summary.entries
    kind = "rehearsed night" if request.rehearsed else "night"
    took = span(summary.ended_at - summary.started_at) if summary.ended_at else "not finished"
    yield f"== {kind} of {iso_time(summary.started_at)} ({took}) =="
    yield from columns([("CELL", "RESULT", "SCORE", "TIME", "USD", "WHEN"), *map(_row, entries)])
    for entry in entries:
        yield from _trouble(entry, request)
    for cell, found in summary.rates.items() if request.trials > 1 else ():
        yield from ("", f"{one_line(cell)}:", *(f"  {line}" for line in rate_lines(found)))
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
        return entry.cell, entry.fate.replace("-", " "), *[NOTHING] * 4
    return (
        entry.cell,
        receipt.verdict,
        row_of(receipt).score,
        span(receipt.duration_seconds),
        dollars(receipt.usage.api_equivalent_usd),
        "tonight" if entry.fate is Fate.RAN else "earlier (skipped)",
    )


def _trouble(entry: Entry, request: NightRequest) -> Iterator[str]:
    receipt = entry.receipt
    if entry.fate in (Fate.REFUSED, Fate.OVER_BUDGET):
        yield from ("", one_line(f"{entry.cell} was not started: {entry.note}"))
    if not receipt or (receipt.verdict is Verdict.PASS and not receipt.survivors):
        return
    yield from ("", one_line(f"{entry.cell}: {receipt.verdict} ({receipt.reason or 'cleanup'})"))
    if receipt.verdict is Verdict.INVALID:
        yield from wrapped(receipt.detail, "  ")
    else:
        yield from (line for j in receipt.gating if not j.passed for line in judge_lines(j))
    if receipt.survivors:
        yield f"  still running after cleanup: {one_line(', '.join(receipt.survivors))}"
    yield f"  run: {request.journal.runs / receipt.run_id}"
