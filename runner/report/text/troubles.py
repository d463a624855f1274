"""What went wrong in a queue of runs, with equal failures told once."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runner.evidence.verdict import Verdict
from runner.rehearsal.script import ENDED_QUIET
from runner.report.text.columns import wrapped
from runner.report.text.run import judge_lines
from runner.schedule.journal import Entry, Fate
from runner.util.text import one_line


@dataclass(frozen=True)
class FoldedTrouble:
    title: str
    details: list[str]
    """Those of the first run."""
    run_ids: list[str]


def troubles(entries: Iterable[Entry], *, numbered: bool) -> Iterator[FoldedTrouble]:
    """Failures are equal if the same judges said the same, whatever else their output holds."""
    alike: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        receipt = entry.receipt
        if receipt and (receipt.verdict is not Verdict.PASS or receipt.survivors):
            failed = tuple((it.id, it.detail) for it in receipt.gating if not it.passed)
            cause = receipt.detail if receipt.verdict is Verdict.INVALID else failed
            key: tuple[object, ...] = (receipt.verdict, receipt.reason, cause, receipt.survivors)
            alike.setdefault((entry.label, *key), []).append(entry)
        elif not receipt and entry.fate is not Fate.NOT_REACHED:
            alike.setdefault((entry.label, entry.fate, entry.note), []).append(entry)
    for same in alike.values():
        first = same[0]
        name = first.label + (f" {_trials(it.trial for it in same)}" if numbered else "")
        run_ids = [entry.receipt.run_id for entry in same if entry.receipt]
        yield FoldedTrouble(one_line(_title(name, first)), list(_details(first)), run_ids)


def _trials(numbers: Iterable[int]) -> str:
    """Such as `#1-3, #5`."""
    places = enumerate(sorted(numbers))
    spans = ([n for _, n in it] for _, it in itertools.groupby(places, lambda at: at[1] - at[0]))
    return ", ".join(f"#{span[0]}" + (f"-{span[-1]}" if span[1:] else "") for span in spans)


def _title(name: str, entry: Entry) -> str:
    if receipt := entry.receipt:
        return f"{name}: {receipt.verdict} ({receipt.reason or 'cleanup'})"
    return f"{name}{'' if entry.fate is Fate.LOST else ' was not started'}: {entry.note}"


def _details(entry: Entry) -> Iterator[str]:
    if not (receipt := entry.receipt):
        return
    if receipt.verdict is Verdict.INVALID:
        yield from wrapped(receipt.detail, "  ")
    else:
        yield from (line for it in receipt.gating if not it.passed for line in judge_lines(it))
    for notice in (it for it in receipt.notices if it.kind == ENDED_QUIET):
        yield from wrapped(f"note: {notice.text}", "  ")
    if entry.note:
        yield from wrapped(entry.note, "  ")
    if receipt.survivors:
        yield f"  still running after cleanup: {one_line(', '.join(receipt.survivors))}"
