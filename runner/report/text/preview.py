"""The dry run: an agenda as a table, or as JSON."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

from runner.cell.profile import UNPINNED
from runner.harness.table import tier_warning
from runner.report.text.columns import WIDTH, as_text, columns, wrapped
from runner.schedule.estimate import Basis, Estimate, Range, total
from runner.schedule.night.agenda import Agenda, Item
from runner.schedule.stop import read_stop
from runner.util.durations import format_duration, span
from runner.util.text import dollars, one_line, plural, printable

SCHEMA = 1
NOTHING_TO_RUN = (
    "Every cell already has a result, so there is nothing to run. --fresh starts a new night."
)

_HEADER = ("CELL", "HARNESS", "SEATS", "COST", "TIMEOUT", "JUDGES", "EST. USD", "MINUTES")


def preview_json(agenda: Agenda) -> dict[str, Any]:
    request = agenda.request
    usd, seconds, longest = _totals(agenda)
    return {
        "schema": SCHEMA,
        "mode": request.mode,
        "trials": request.trials,
        "cells": [_cell_json(item) for item in agenda.items],
        "broken": [{"cell": each.name, "error": str(each.error)} for each in agenda.broken],
        "totals": {
            "runs": len(agenda.queue),
            "estimate_usd": usd,
            "unpriced_cells": _unpriced(agenda),
            "estimate_minutes": seconds.times(1 / 60),
            "worst_case_seconds": longest,
        },
        "budget_usd": request.budget,
        "spent_usd": agenda.budget().spent,
        "stopped": read_stop(request.state.path),
        "warnings": list(_warnings(agenda)),
    }


def _cell_json(item: Item) -> dict[str, Any]:
    profile, estimate = item.profile, item.estimate
    return {
        "cell": item.name,
        "harness": profile.harness,
        "models": profile.models,
        "effort": profile.efforts,
        "model_seats": profile.model_seats,
        "cost_band": profile.cost_band,
        "timeout_seconds": profile.cell.timeout,
        "judges": len(profile.cell.judges),
        "estimate_usd": estimate.usd,
        "estimate_minutes": estimate.seconds.times(1 / 60),
        "estimate_basis": estimate.basis,
        "estimate_runs": estimate.runs,
        "skip": not item.standing.due,
        "runs_due": len(item.standing.due),
        "why": item.standing.why,
    }


@as_text
def preview_text(agenda: Agenda, command: str) -> Iterator[str]:
    """`command` would run the same night."""
    request = agenda.request
    what = "Dry run" if request.has_selection else "Inventory"
    count = len(agenda.items) + len(agenda.broken)
    yield f"{what} of {plural(count, 'cell')}. Nothing was started."
    yield ""
    header, *rows = columns([_HEADER, *map(_row, agenda.items)])
    yield header
    for item, row in zip(agenda.items, rows, strict=True):
        yield row
        yield from wrapped(f"{_launched(item)}estimated from {_basis(item.estimate)}", "    ")
        verb = "would run" if item.standing.due else "would skip"
        yield from wrapped(f"{verb}: {item.standing.why}", "    ")
    for each in agenda.broken:
        yield f"{one_line(each.name)}  BROKEN"
        error = str(each.error).replace(f"{request.corpus.root}/", "")
        for line in printable(error).splitlines():
            yield from textwrap.wrap(f"    {line}", WIDTH, subsequent_indent="      ")
    yield ""
    for paragraph in (*_total_lines(agenda), *(f"warning: {each}" for each in _warnings(agenda))):
        yield from wrapped(paragraph)
    if not request.has_selection:
        yield "Choose cells with --cell NAME, or --all, to preview a night."
    elif agenda.items and not agenda.queue:
        yield NOTHING_TO_RUN
    elif agenda.queue and not agenda.broken:
        yield "To rehearse it for free:" if request.rehearsed else "To run it:"
        yield command


def _row(item: Item) -> tuple[str, ...]:
    profile, estimate = item.profile, item.estimate
    return (
        item.name,
        profile.harness,
        str(profile.model_seats),
        profile.cost_band,
        format_duration(profile.cell.timeout),
        str(len(profile.cell.judges)),
        _usd(estimate.usd),
        _minutes(estimate.seconds),
    )


def _launched(item: Item) -> str:
    launches = item.profile.launches
    pairs = {f"{it.model or UNPINNED} ({it.effort or UNPINNED} effort)" for it in launches}
    return f"{', '.join(sorted(pairs))}; " if pairs else ""


def _basis(estimate: Estimate) -> str:
    return {
        Basis.HISTORY: f"its own history ({plural(estimate.runs, 'run')})",
        Basis.SIMILAR: f"similar cells ({plural(estimate.runs, 'run')})",
        Basis.PRIOR: "the documented prior",
    }[estimate.basis]


def _totals(agenda: Agenda) -> tuple[Range, Range, float]:
    items = [item for item, _ in agenda.queue]
    return (
        total(item.estimate.usd for item in items if item.estimate.usd),
        total(item.estimate.seconds for item in items),
        sum(item.profile.cell.longest for item in items),
    )


def _total_lines(agenda: Agenda) -> Iterator[str]:
    request = agenda.request
    usd, seconds, longest = _totals(agenda)
    unpriced = f" and {plural(n, 'unpriced cell')}" if (n := len(_unpriced(agenda))) else ""
    yield (
        f"Total: {plural(len(agenda.queue), 'run')}, {_usd(usd)}{unpriced} at today's list prices "
        f"(about {dollars(usd.expected)}), {_minutes(seconds)} minutes."
    )
    yield f"Worst case: {span(longest)}, if every team and judge uses all its time."
    if request.rehearsed:
        yield "A rehearsal is free: these figures are for the live night."
    if agenda.attempts or request.budget is not None:
        cap = "" if request.budget is None else f" of a budget of {dollars(request.budget)}"
        yield f"Spent so far in this night: {dollars(agenda.budget().spent)}{cap}."


def _unpriced(agenda: Agenda) -> list[str]:
    return [item.name for item in agenda.items if item.standing.due and not item.estimate.usd]


def _warnings(agenda: Agenda) -> Iterator[str]:
    request = agenda.request
    if stop := read_stop(request.state.path):
        yield f"STOPPED blocks the next night until --acknowledge-usage-stop: {stop}"
    if request.state.is_running:
        yield "a night is running in this state folder now"
    for problem in agenda.ledger_problems[:5]:
        yield f"{problem.place.path.name}:{problem.place.line}: {problem.message}"
    for item in agenda.items:
        for warning in dict.fromkeys(filter(None, map(tier_warning, item.profile.launches))):
            yield f"{item.name}: {warning}"
    if request.budget is None:
        return
    if (spent := agenda.budget().spent) is None or _unpriced(agenda):
        yield f"the budget would be refused: {', '.join(_unpriced(agenda)) or 'a run'} is unpriced"
        return
    left, over = request.budget - spent, []
    for item, _ in agenda.queue:
        if item.estimate.usd and item.estimate.usd.expected <= max(left, 0):
            left -= item.estimate.usd.expected
        else:
            over.append(item.name)
    if over:
        yield f"not expected to fit the budget: {', '.join(dict.fromkeys(over))}"


def _usd(usd: Range | None) -> str:
    if usd is None:
        return "unpriced"
    return f"${usd.low:,.2f}-${usd.high:,.2f}" if usd.high else "$0"


def _minutes(seconds: Range) -> str:
    return f"{math.floor(seconds.low / 60)}-{math.ceil(seconds.high / 60)}"
