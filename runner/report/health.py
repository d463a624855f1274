"""How a corpus stands: its worktree, each cell's latest evidence, and what has been spent."""

import collections
import datetime
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy, read_policy
from runner.cell.profile import Broken, Profile, profile_cell
from runner.evidence.ledger.exclusions import read_exclusions, retired_cells
from runner.evidence.ledger.history import group_by_cell, latest_accepted, live_runs, read_ledger
from runner.evidence.ledger.row import Row
from runner.evidence.ledger.st2_tables import EarlyPass, read_st2_tables
from runner.evidence.ledger.statistics import nightly_shift, pools
from runner.evidence.probe_result import read_stored
from runner.evidence.verdict import Verdict
from runner.git.operator import git
from runner.spec.place import placed
from runner.util.errors import UserError

RECENT_DAYS = 7

_AGE_UNKNOWN = "no digests say whether the cell has changed"


class CellState(enum.StrEnum):
    """Worst first."""

    BROKEN = "broken"
    FAILING = "failing"
    INVALID = "invalid"
    STALE = "stale"
    NEVER_RUN = "never-run"
    PASSING = "passing"
    RETIRED = "retired"


@dataclass(frozen=True)
class Worktree:
    branch: str | None
    commit: str | None
    changes: Mapping[str, int]
    """How many files differ from the commit, by area: a cell, or a top-level folder."""


@dataclass(frozen=True)
class ProbeStatus:
    verdict: str
    strength: str
    stale: bool


@dataclass(frozen=True)
class CellHealth:
    cell: str
    state: CellState
    note: str = ""
    last_run: str | None = None
    last_result: str | None = None
    completed_at: str | None = None
    probing: ProbeStatus | None = None
    accepted_on: str | None = None
    """The day of its latest accepted PASS."""


@dataclass(frozen=True)
class Spend:
    usd: float
    runs: int
    unpriced: int


@dataclass(frozen=True)
class CorpusHealth:
    worktree: Worktree | None
    """None outside a git repository."""
    stopped: str | None
    cells: tuple[CellHealth, ...]
    spend: Spend
    recent_spend: Spend
    problems: tuple[str, ...]
    """Records that could not be read, and so are left out."""


def read_health(corpus: Corpus, stopped: str | None, now: datetime.datetime) -> CorpusHealth:
    ledger, exclusions = read_ledger(corpus.evidence), read_exclusions(corpus.evidence)
    st2 = read_st2_tables(corpus.evidence)
    problems: list[UserError] = [*ledger.problems, *exclusions.problems, *st2.problems]
    retired, policy = dict(exclusions.reasons), Policy()
    try:
        retired = retired_cells(corpus, exclusions, policy := read_policy(corpus.policy_file))
    except UserError as error:
        problems.append(error)
    history, cells = group_by_cell(ledger.rows), []
    for name in corpus.names():
        if name in retired:
            cells.append(CellHealth(name, CellState.RETIRED, retired[name]))
        elif isinstance(profile := profile_cell(corpus, policy, name), Broken):
            cells.append(CellHealth(name, CellState.BROKEN, _brief(profile.error, corpus)))
        else:
            probing = _probing(corpus, profile, now.date(), problems)
            rows = history.get(name, [])
            cells.append(_with_accepted(_cell(profile, rows, probing), rows, st2.passes.get(name)))
    paid = live_runs(corpus, ledger)
    since = f"{now - datetime.timedelta(days=RECENT_DAYS):%Y-%m-%dT%H:%M:%SZ}"
    return CorpusHealth(
        worktree=_worktree(corpus),
        stopped=stopped,
        cells=tuple(sorted(cells, key=lambda each: list(CellState).index(each.state))),
        spend=_spend(paid),
        recent_spend=_spend([row for row in paid if row.completed_at >= since]),
        problems=tuple(_brief(each, corpus) for each in problems),
    )


def _cell(profile: Profile, rows: Sequence[Row], probing: ProbeStatus | None) -> CellHealth:
    own = [row for row in rows if row.is_as_written]
    if not own:
        return CellHealth(profile.name, CellState.NEVER_RUN, probing=probing)
    last = own[-1]
    stale = last.is_stale(profile.digests)
    notes = ["the cell has changed since"] if stale else []
    if last.verdict is Verdict.FAIL:
        state, notes = CellState.FAILING, [*last.failed_judges, *notes]
    elif last.verdict is Verdict.INVALID:
        reason = last.conditions.reason if last.conditions else None
        state, notes = CellState.INVALID, [reason, *notes] if reason else notes
    else:
        state = CellState.STALE if stale else CellState.PASSING
        notes += [_AGE_UNKNOWN] if stale is None else []
    if shift := nightly_shift(next(pool for pool in pools(own) if pool[-1] is last)):
        notes.insert(0, str(shift))
    result = f"{last.verdict} {last.score}"
    note, when = "; ".join(notes), last.completed_at
    return CellHealth(profile.name, state, note, last.run_id, result, when, probing)


def _with_accepted(cell: CellHealth, rows: Sequence[Row], early: EarlyPass | None) -> CellHealth:
    if accepted := latest_accepted(rows):
        return replace(cell, accepted_on=accepted.completed_at[:10])
    if early is None:
        return cell
    if cell.state is not CellState.NEVER_RUN:
        notes = filter(None, (f"accepted PASS on {early.date}", cell.note))
        return replace(cell, note="; ".join(notes), accepted_on=early.date)
    note = f"accepted under st2 {early.st2_commit}; {_AGE_UNKNOWN}"
    passed = replace(cell, state=CellState.PASSING, note=note, last_result=str(Verdict.PASS))
    return replace(passed, completed_at=early.date, accepted_on=early.date)


def _probing(
    corpus: Corpus, profile: Profile, today: datetime.date, problems: list[UserError]
) -> ProbeStatus | None:
    try:
        stored = read_stored(corpus, profile.name, profile.digests)
    except UserError as error:
        problems.append(error)
        return None
    if stored is None:
        return None
    stale = stored.stale or stored.waiver_expired(today)
    return ProbeStatus(stored.report.verdict, stored.report.strength_line, stale)


def _spend(rows: Sequence[Row]) -> Spend:
    priced = [row.usd for row in rows if row.usd is not None]
    return Spend(round(sum(priced), 6), len(rows), len(rows) - len(priced))


def _worktree(corpus: Corpus) -> Worktree | None:
    root = corpus.root
    listed = git(root, "status", "--porcelain", "-z", "--no-renames", "-uall", "--", ".")
    if listed is None:
        return None
    prefix = git(root, "rev-parse", "--show-prefix") or ""
    paths = [row[3:].removeprefix(prefix) for row in listed.split("\0") if row]
    areas = ("/".join(p.split("/")[: 2 if p.startswith("cells/") else 1]) for p in paths)
    return Worktree(
        branch=git(root, "symbolic-ref", "-q", "--short", "HEAD"),
        commit=git(root, "rev-parse", "-q", "--verify", "--short", "HEAD"),
        changes=dict(sorted(collections.Counter(areas).items())),
    )


def _brief(error: UserError, corpus: Corpus) -> str:
    problem = placed(error, corpus.root)
    place = problem.place
    where = "" if place.path == corpus.root else f"{place.path}:{place.line}: "
    return f"{where}{problem.message}".replace(f"{corpus.root}/", "")
