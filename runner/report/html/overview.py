"""Many runs as one page: cells against runs, pass rates, spend, and probe grids."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.profile import Broken, profile_cell
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.history import group_by_cell, live_runs, read_ledger
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.ledger.statistics import Rates, pools, rates
from runner.evidence.probe_result import (
    FAILURES,
    INVALID_STATES,
    NO_VOTE,
    ProbeState,
    Stored,
    read_stored,
)
from runner.evidence.receipt import Receipt, read_receipt
from runner.evidence.verdict import Mode, Verdict
from runner.report.html.page import render
from runner.report.text.probe import grid_gates, grid_word
from runner.schedule.journal import Fate
from runner.schedule.night.state import SUMMARY_SCHEMA, StateFolder
from runner.schedule.stop import read_stop
from runner.util import codec
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import dollars

MOST_SQUARES = 30

_MOST_POINTS = 500
_MOST_PROBLEMS = 20
_TONES = {
    **dict.fromkeys(FAILURES, "FAIL"),
    **dict.fromkeys(INVALID_STATES, "INVALID"),
    **dict.fromkeys((*NO_VOTE, ProbeState.CONFIRMED, ProbeState.PASSED_CLEAN_CONTROL), "plain"),
    ProbeState.CAUGHT: "PASS",
}


@dataclass(frozen=True)
class PageScope:
    """What a page is about."""

    title: str
    cells: Sequence[str]
    rows: Sequence[Row]
    """Oldest first."""
    is_night: bool = False
    """All its runs are news. Of a corpus's, only each cell's latest is."""
    rehearsed: bool = False
    notices: Sequence[str] = ()
    receipts: Mapping[str, Receipt] = field(default_factory=dict)
    """By run id, for the rows whose receipt is not where the row says."""
    regrades: Collection[Row] = ()
    """They cost money, and are no trial of a team."""
    links: Mapping[str, str] = field(default_factory=dict)
    """By run id, the address of the run's own page."""


@dataclass(frozen=True)
class CellView:
    name: str
    rows: Sequence[Row]
    rates: Rates | None
    """Of the runs that are like the latest."""
    alike: frozenset[str]
    usd: float
    remark: str
    probed: Stored | None


@dataclass(frozen=True)
class FailedRun:
    row: Row
    receipt: Receipt | None


@dataclass(frozen=True)
class SpendCurve:
    """Dollars so far, in a box of 1000 by 100."""

    path: str
    total: float
    first: str
    last: str


def corpus_scope(corpus: Corpus) -> PageScope:
    ledger = read_ledger(corpus.evidence)
    rows = live_runs(corpus, ledger, regrades=False)
    trials = {row.run_id for row in rows}
    return PageScope(
        title=corpus.root.name,
        cells=corpus.names(),
        rows=rows,
        regrades=[row for row in live_runs(corpus, ledger) if row.run_id not in trials],
        notices=[f"Left out: {problem.message}" for problem in ledger.problems],
    )


def overview_page(corpus: Corpus, scope: PageScope) -> str:
    history, notices = group_by_cell(scope.rows), list(scope.notices)
    cells = [
        _cell(corpus, name, history.get(name, []), notices)
        for name in dict.fromkeys([*scope.cells, *history])
    ]
    news = scope.rows if scope.is_night else [cell.rows[-1] for cell in cells if cell.rows]
    paid = sorted([*scope.rows, *scope.regrades], key=lambda row: row.completed_at)
    return render(
        "overview.html",
        scope=scope,
        cells=cells,
        verdicts=Counter(row.verdict for row in news),
        failures=[
            FailedRun(row, scope.receipts.get(row.run_id) or _receipt(corpus, row))
            for row in news
            if row.verdict is not Verdict.PASS
        ],
        spend=spend_curve(paid),
        unpriced=sum(row.usd is None for row in paid),
        notices=notices[:_MOST_PROBLEMS],
        more_notices=len(notices[_MOST_PROBLEMS:]),
        most_squares=MOST_SQUARES,
        tones=_TONES,
        grid_gates=grid_gates,
        grid_word=grid_word,
    )


def spend_curve(rows: Sequence[Row]) -> SpendCurve | None:
    """From the start of the first run to the end of the last. None if nothing was spent."""
    total = sum(row.usd or 0.0 for row in rows)
    timed = [(at, row) for row in rows if (at := _seconds(row.completed_at)) is not None]
    if not (total and timed):
        return None
    start = timed[0][0] - timed[0][1].seconds
    span, so_far = max(timed[-1][0] - start, 1.0), 0.0
    heights: dict[int, float] = {}
    for at, row in timed:
        so_far += row.usd or 0.0
        heights[round(_MOST_POINTS * (at - start) / span)] = 100 - 100 * so_far / total
    steps = "".join(f"H{1000 * x / _MOST_POINTS:g}V{y:.2f}" for x, y in heights.items())
    return SpendCurve(f"M0 100{steps}H1000", total, rows[0].completed_at, rows[-1].completed_at)


def _seconds(iso: str) -> float | None:
    try:
        return datetime.fromisoformat(iso).timestamp()
    except ValueError:
        return None


def _cell(corpus: Corpus, name: str, rows: Sequence[Row], notices: list[str]) -> CellView:
    alike = next((pool for pool in pools(rows) if pool[-1] is rows[-1]), [])
    profile, probed, remark = profile_cell(corpus, name), None, ""
    if isinstance(profile, Broken):
        remark = "does not load" if (corpus.cells / name).is_dir() else "no longer in the corpus"
    else:
        remark = "changed since" if rows and rows[-1].is_stale(profile.digests) else ""
        try:
            probed = read_stored(corpus, name, profile.digests)
        except UserError as error:
            notices.append(error.message)
    return CellView(
        name=name,
        rows=rows,
        rates=rates(alike) if alike else None,
        alike=frozenset(row.run_id for row in alike[-MOST_SQUARES:]),
        usd=sum(row.usd or 0.0 for row in rows),
        remark=remark,
        probed=probed,
    )


def _receipt(corpus: Corpus, row: Row) -> Receipt | None:
    """A row that st2 wrote has no receipt of ours."""
    for path in (corpus.root / row.receipt, corpus.runs / row.run_id / "receipt.json"):
        try:
            if path.is_file() and any(is_inside(path, at) for at in (corpus.evidence, corpus.runs)):
                return read_receipt(path)
        except (UserError, OSError, ValueError):
            continue
    return None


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
    return codec.read(_Summary, path, "a night's summary", SUMMARY_SCHEMA)
