"""The health page and the matrix, as `status` prints them."""

import collections
from collections.abc import Iterator, Sequence

from runner.report.health import RECENT_DAYS, CellHealth, CorpusHealth, Spend, Worktree
from runner.report.matrix import AgentRow, Matrix, SeatRow
from runner.util.text import aligned, dollars, one_line, plural

_NOTHING = "-"
_LONGEST_NOTE = 120


def health_page(health: CorpusHealth) -> Iterator[str]:
    counts = collections.Counter(each.state for each in health.cells)
    recent = f"{_spend(health.recent_spend)} in the last {RECENT_DAYS} days"
    changes = health.worktree.changes if health.worktree else {}
    facts = [
        ("Worktree", _worktree(health.worktree)),
        *(("", f"{area}: {plural(n, 'file')}") for area, n in changes.items()),
        ("Overnight", f"STOPPED: {health.stopped}" if health.stopped else "not stopped"),
        ("Cells", ", ".join(f"{n} {state}" for state, n in counts.items()) or "none yet"),
        ("Spend", f"{_spend(health.spend)} at list prices; {recent}"),
    ]
    yield from aligned((label, one_line(fact)) for label, fact in facts)
    yield from _table(("CELL", "STATE", "LAST RUN", "PROBES", "NOTE"), [*map(_cell, health.cells)])
    yield from _problems(health.problems)


def matrix_page(matrix: Matrix) -> Iterator[str]:
    rows: list[SeatRow | AgentRow] = [*matrix.seats, *matrix.agents]
    yield (
        f"{plural(len(matrix.seats), 'seat')} and {plural(len(matrix.agents), 'agent')}, "
        f"{sum(bool(each.drift) for each in rows)} with drift"
    )
    yield from _table(
        ("CELL", "SEAT", "ROLE", "HARNESS", "MODEL", "EFFORT", "TOOLS", "DRIFT"),
        [*map(_seat, matrix.seats)],
    )
    yield from _table(
        ("AGENT", "KIND", "ROLE", "MODEL", "DECLARED", "GRANTED", "DELEGATES", "SCHEMA", "DRIFT"),
        [*map(_agent, matrix.agents)],
    )
    yield from _problems(matrix.problems)


def _worktree(worktree: Worktree | None) -> str:
    if worktree is None:
        return "not in a git repository"
    changed = sum(worktree.changes.values())
    state = f"{plural(changed, 'file')} changed" if changed else "clean"
    return f"{worktree.branch or 'detached'} at {worktree.commit or 'no commit'}, {state}"


def _spend(spend: Spend) -> str:
    unpriced = f" ({spend.unpriced} unpriced)" if spend.unpriced else ""
    return f"{dollars(spend.usd)} for {plural(spend.runs, 'run')}{unpriced}"


def _cell(each: CellHealth) -> Sequence[str | None]:
    last = f"{each.last_result} on {each.completed_at[:10]}" if each.completed_at else None
    probes = None
    if probing := each.probing:
        probes = f"{probing.verdict}{' (stale)' if probing.stale else ''}: {probing.strength}"
    return (each.cell, each.state, last, probes, one_line(each.note, _LONGEST_NOTE))


def _seat(each: SeatRow) -> Sequence[str | None]:
    launch = (each.harness or "script", each.model, each.effort, each.tools)
    return (each.cell, each.seat, each.role, *launch, ",".join(each.drift))


def _agent(each: AgentRow) -> Sequence[str | None]:
    declared = "all" if each.declared_tools is None else ",".join(each.declared_tools) or "none"
    lists = (each.granted_tools or (), each.delegates, each.schemas, each.drift)
    return (each.agent, each.kind, each.role, each.model, declared, *map(",".join, lists))


def _table(header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> list[str]:
    filled = ([one_line(value or _NOTHING) for value in row] for row in (header, *rows))
    return ["", *aligned(filled, "  ")] if rows else []


def _problems(problems: Sequence[str]) -> Iterator[str]:
    if problems:
        yield "\nLeft out, because it cannot be read:"
        yield from (f"  {one_line(each)}" for each in problems)
