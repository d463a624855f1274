"""Many runs as one page: arms, cells against runs, pass rates, spend, and probe grids."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.cell.profile import Broken, profile_cell
from runner.cell.variant import BASE, label
from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.compare.declines import Decline, declines
from runner.evidence.ledger.history import group_by_cell, live_runs, read_ledger
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.ledger.statistics import Rates, nightly_shift, pools, rates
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
from runner.report import findings
from runner.report.html.comparison import (
    MOST_SERIES,
    by_variant,
    comparison_view,
    example_runs,
    nights_view,
)
from runner.report.html.page import render
from runner.report.text.probe import grid_gates, grid_word
from runner.schedule.arms import DECIDED
from runner.schedule.journal import HELD_BACK, Fate
from runner.schedule.night.runs import known_runs, nights
from runner.schedule.night.state import SUMMARY_SCHEMA, StateFolder
from runner.schedule.stop import UsageGuard
from runner.util import codec
from runner.util.clock import seconds_of
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import dollars

MOST_SQUARES = 30

_MOST_DECLINES = 8
_MOST_FAILURES = 12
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
    history: Sequence[Row] = ()
    """The runs of all nights."""
    arms: Sequence[str] = ()
    """The variants to compare."""
    tally: Mapping[Verdict | None, int] | None = None
    """A night's verdicts as its summary counts them. None stands for a run that has none."""

    @cached_property
    def comparison(self) -> Comparison | None:
        if len(self.arms) < 2:
            return None
        variants = by_variant(self.rows)
        return compare([Arm(it, variants[it]) for it in self.arms], rehearsed=self.rehearsed)

    @cached_property
    def declines(self) -> list[Decline]:
        known = nights(self.rows)
        return declines(self.history, known[-1]) if known else []

    @property
    def linked_runs(self) -> list[Row]:
        """All of a night's. Of a corpus's, which may be thousands, only the telling ones."""
        worse = [row for each in self.declines for row in (each.passing, each.failing)]
        if self.is_night:
            return [*self.rows, *worse]
        return [*worse, *(example_runs(self.comparison) if self.comparison else ())]


@dataclass(frozen=True)
class CellView:
    """The runs of one cell under one variant."""

    name: str
    variant: str
    rows: Sequence[Row]
    rates: Rates | None
    """Of the runs that are like the latest."""
    alike: frozenset[str]
    usd: float
    unpriced: int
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
        history=rows,
        arms=_latest_experiment(rows),
    )


def _latest_experiment(rows: Sequence[Row]) -> list[str]:
    """The variant that ran last, and the others that ran all of its cells or, for base, some."""
    cells = {name: {row.cell for row in runs} for name, runs in by_variant(rows).items()}
    newest = [name for name in dict.fromkeys(row.variant for row in reversed(rows)) if name != BASE]
    if not newest:
        return []
    shared = cells[newest[0]] & cells.get(BASE, set()) or cells[newest[0]]
    chosen = [name for name in (BASE, *newest) if shared <= cells.get(name, set())][:MOST_SERIES]
    return [name for name in cells if name in chosen]


def overview_page(corpus: Corpus, scope: PageScope, links: Mapping[str, str]) -> str:
    """`links` leads from a run's id to its own page."""
    history, notices = group_by_cell(scope.rows), list(scope.notices)
    cells = [
        view
        for name in dict.fromkeys([*scope.cells, *history])
        for view in _cell(corpus, name, history.get(name, []), notices, is_night=scope.is_night)
    ]
    latest = [cell.rows[-1] for cell in cells if cell.rows and cell.variant == BASE]
    news = scope.rows if scope.is_night else latest
    variants, found = by_variant(scope.history), scope.comparison
    ran = list(by_variant(scope.rows))
    drawn = scope.arms if found else ran[:MOST_SERIES]
    paid = sorted([*scope.rows, *scope.regrades], key=lambda row: row.completed_at)
    return render(
        "overview.html",
        scope=scope,
        cells=cells,
        links=links,
        view=comparison_view(found) if found else None,
        nights=nights_view({it: variants.get(it, []) for it in drawn}, lettered=bool(found)),
        varied=any(name != BASE for name in ran),
        uncompared=[name for name in ran if found and name not in scope.arms],
        base=BASE,
        findings=findings,
        most_declines=_MOST_DECLINES,
        most_failures=_MOST_FAILURES,
        verdicts=Counter(scope.tally or (row.verdict for row in news)),
        unrun=scope.tally.get(None, 0) if scope.tally else sum(not cell.rows for cell in cells),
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
    timed = [(at, row) for row in rows if (at := seconds_of(row.completed_at)) is not None]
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


def _cell(
    corpus: Corpus, name: str, rows: Sequence[Row], notices: list[str], *, is_night: bool
) -> Iterator[CellView]:
    profile, probed = profile_cell(corpus, Policy(), name), None
    if not isinstance(profile, Broken):
        try:
            probed = read_stored(corpus, name, profile.digests)
        except UserError as error:
            notices.append(error.message)
    variants = by_variant(rows)
    if not (is_night and variants):
        variants = {BASE: [], **variants}
    for at, (variant, runs) in enumerate(variants.items()):
        alike = next((pool for pool in pools(runs) if pool[-1] is runs[-1]), [])
        remarks = []
        if isinstance(profile, Broken):
            is_there = (corpus.cells / name).is_dir()
            remarks.append("does not load" if is_there else "no longer in the corpus")
        elif runs and runs[-1].is_stale(profile.digests):
            remarks.append("changed since")
        if shift := nightly_shift(alike):
            remarks.append(str(shift))
            last = nights([row for row in alike if row.verdict is not Verdict.INVALID])[-1]
            alike = [row for row in alike if row.night == last]
        yield CellView(
            name=name,
            variant=variant,
            rows=runs,
            rates=rates(alike) if alike else None,
            alike=frozenset(row.run_id for row in alike[-MOST_SQUARES:]),
            usd=sum(row.usd or 0.0 for row in runs),
            unpriced=sum(row.usd is None for row in runs),
            remark="; ".join(remarks),
            probed=None if at else probed,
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
    verdict: Verdict | None = None
    variant: str = BASE


@dataclass(frozen=True)
class _Summary:
    """The parts of summary.json that the journal does not have."""

    mode: Mode
    started_at: str
    completed_at: str | None
    runs: tuple[_Entry, ...]
    stopped: str | None


def night_scope(corpus: Corpus, state: StateFolder) -> PageScope:
    """The latest night, live or rehearsed, over all its resumes."""
    summary = _read(state.summary.with_suffix(".json"))
    rehearsed = summary.mode is not Mode.LIVE
    journal = state.journal(corpus, rehearsed=rehearsed)
    attempts = journal.read()
    receipts = {each.run_id: each.receipt for each in attempts if each.receipt}
    unstarted = (Fate.REFUSED, *HELD_BACK)
    notices = [f"Stopped: {summary.stopped}."] if summary.stopped else []
    notices += (
        f"The usage guard is set: {it}" for it in UsageGuard(state.path, rehearsed).stops().values()
    )
    if not summary.completed_at:
        notices.append(f"This night {'is still going' if state.is_running else 'was killed'}.")
    notices += dict.fromkeys(
        f"{label(it.cell, it.variant)} was not started: {it.detail}"
        for it in summary.runs
        if it.state in unstarted
    )
    is_decided = summary.stopped == DECIDED
    owed = (it for it in summary.runs if not (is_decided and it.state is Fate.NOT_REACHED))
    notices += (
        f"{each.run_id} has no receipt, so its {dollars(each.remains.usd)} is not counted here."
        for each in attempts
        if not each.receipt
    )
    rows = [row_of(receipt) for receipt in receipts.values()]
    return PageScope(
        title=f"{'Rehearsed night' if rehearsed else 'Night'} of {summary.started_at[:10]}",
        cells=[entry.cell for entry in summary.runs],
        rows=rows,
        is_night=True,
        rehearsed=rehearsed,
        notices=notices,
        receipts=receipts,
        history=known_runs(corpus, state, rehearsed=rehearsed).rows,
        arms=list(by_variant(rows)),
        tally=Counter(it.verdict for it in owed),
    )


def _read(path: Path) -> _Summary:
    if not path.exists():
        raise UserError(f"no night has run in {path.parent}", "name its folder with --state-dir")
    return codec.read(_Summary, path, "a night's summary", SUMMARY_SCHEMA)
