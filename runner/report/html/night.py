"""A night, as its state folder remembers it, for the HTML report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.row import row_of
from runner.evidence.verdict import Mode
from runner.report.html.overview import PageScope
from runner.report.text.night import SCHEMA
from runner.schedule.night.state import StateFolder
from runner.schedule.scheduler import Fate
from runner.schedule.stop import read_stop
from runner.util import codec
from runner.util.errors import UserError
from runner.util.text import dollars


@dataclass(frozen=True)
class _Entry:
    cell: str
    state: Fate
    detail: str


@dataclass(frozen=True)
class _Summary:
    """The parts of summary.json that the journal does not have."""

    mode: Mode
    started_at: str
    completed_at: str | None
    runs: tuple[_Entry, ...]
    stopped: str | None


def night_scope(corpus: Corpus, state: StateFolder) -> tuple[PageScope, list[RunFolder]]:
    """The latest night, live or rehearsed, over all its resumes; and its runs that still exist."""
    summary = _read(state.summary.with_suffix(".json"))
    rehearsed = summary.mode is not Mode.LIVE
    journal = state.journal(corpus, rehearsed=rehearsed)
    attempts = journal.read()
    receipts = {each.run_id: each.receipt for each in attempts if each.receipt}
    unstarted = (Fate.REFUSED, Fate.OVER_BUDGET)
    notices = [f"Stopped: {summary.stopped}."] if summary.stopped else []
    if stop := read_stop(state.path):
        notices.append(f"The usage guard is set: {stop}")
    if not summary.completed_at:
        notices.append(f"This night {'is still going' if state.is_running else 'was killed'}.")
    notices += (
        f"{e.cell} was not started: {e.detail}" for e in summary.runs if e.state in unstarted
    )
    notices += (
        f"{each.run_id} has no receipt, so its {dollars(each.remains.usd)} is not counted here."
        for each in attempts
        if not each.receipt
    )
    scope = PageScope(
        title=f"{'Rehearsed night' if rehearsed else 'Night'} of {summary.started_at[:10]}",
        cells=[entry.cell for entry in summary.runs],
        rows=[row_of(receipt) for receipt in receipts.values()],
        is_night=True,
        rehearsed=rehearsed,
        notices=notices,
        receipts=receipts,
    )
    return scope, [run for run in map(journal.run_folder, attempts) if run.path.is_dir()]


def _read(path: Path) -> _Summary:
    if not path.exists():
        raise UserError(f"no night has run in {path.parent}", "name its folder with --state-dir")
    return codec.read(_Summary, path, "a night's summary", SCHEMA)
