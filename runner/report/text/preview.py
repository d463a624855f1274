"""The dry run: an agenda as a table, or as JSON."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

from runner.cell.profile import UNPINNED
from runner.cell.scan import scan_cell
from runner.cell.varying import left_alone
from runner.harness.table import tier_warning
from runner.provider.prices import sum_usd
from runner.report.text.columns import WIDTH, as_text, columns, wrapped
from runner.report.text.design import design_json, design_lines
from runner.schedule.estimate import Basis, Estimate, Range, total
from runner.schedule.night.agenda import Agenda, Item
from runner.schedule.night.flow import queued
from runner.schedule.scheduler import rounds
from runner.schedule.stop import read_stop
from runner.util.durations import format_duration, span
from runner.util.text import dollars, one_line, plural, printable

SCHEMA = 1
NOTHING_TO_RUN = (
    "Every cell already has a result, so there is nothing to run. --fresh starts a new night."
)

_HEADER = ("CELL", "HARNESS", "SEATS", "COST", "TIMEOUT", "JUDGES", "EST. USD", "MINUTES")
_ARM_HEADER = ("ARM", "RUNS", "EST. USD", "ABOUT", "MINUTES")
_MOST_NAMED = 5


def preview_json(agenda: Agenda) -> dict[str, Any]:
    request = agenda.request
    usd, seconds, longest = _totals(agenda)
    return {
        "schema": SCHEMA,
        "mode": request.mode,
        "trials": request.trials,
        "cells": [_cell_json(item) for item in agenda.items],
        "broken": [{"cell": each.name, "error": str(each.error)} for each in agenda.broken],
        "left_out": agenda.left_out,
        "arms": [_arm_json(agenda, variant) for variant in request.variants],
        "design": design_json(*_design(agenda), until_decided=request.until_decided)
        if request.variants[1:]
        else None,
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


def _arm_json(agenda: Agenda, variant: str) -> dict[str, Any]:
    usd, seconds, _ = _totals(agenda, variant)
    return {
        "variant": variant,
        "runs": len(_runs(agenda, variant)),
        "estimate_usd": None if _unpriced(agenda, variant) else usd,
        "estimate_minutes": seconds.times(1 / 60),
    }


def _design(agenda: Agenda) -> tuple[int, int, int, float | None]:
    """The cells that every arm runs, the trials, the arms, and the dollars for one such trial."""
    arms = len(agenda.request.variants)
    shared = [items for items in agenda.by_cell if len(items) == arms]
    estimates = (item.estimate.usd for items in shared for item in items)
    return (
        len(shared),
        agenda.request.trials,
        arms,
        sum_usd(it.expected if it else None for it in estimates),
    )


def _cell_json(item: Item) -> dict[str, Any]:
    profile, estimate = item.profile, item.estimate
    return {
        "cell": item.name,
        "variant": item.variant,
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
    count = len({it.name for it in agenda.items}) + len(agenda.broken)
    arms = f" in {len(request.variants)} arms" if request.variants[1:] else ""
    yield f"{what} of {plural(count, 'cell')}{arms}. Nothing was started."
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
    if request.variants[1:]:
        yield from (*columns([_ARM_HEADER, *(_arm_row(agenda, it) for it in request.variants)]), "")
        yield from (*design_lines(*_design(agenda), until_decided=request.until_decided), "")
    for paragraph in (*_total_lines(agenda), *(f"warning: {each}" for each in _warnings(agenda))):
        yield from wrapped(paragraph)
    if not request.has_selection:
        yield "Choose cells with --cell NAME, or --all, to preview a night."
    elif agenda.items and not agenda.queue:
        yield NOTHING_TO_RUN
    elif agenda.queue and not (agenda.broken or agenda.idle_arms):
        yield "To rehearse it for free:" if request.rehearsed else "To run it:"
        yield command


def _arm_row(agenda: Agenda, variant: str) -> tuple[str, ...]:
    usd, seconds, _ = _totals(agenda, variant)
    known = None if _unpriced(agenda, variant) else usd
    about = dollars(known.expected if known else None)
    return variant, str(len(_runs(agenda, variant))), _usd(known), about, _minutes(seconds)


def _row(item: Item) -> tuple[str, ...]:
    profile, estimate = item.profile, item.estimate
    return (
        item.label,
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
        Basis.OTHER_ARMS: f"this cell's other arms ({plural(estimate.runs, 'run')})",
        Basis.SIMILAR: f"similar cells ({plural(estimate.runs, 'run')})",
        Basis.PRIOR: "the documented prior",
    }[estimate.basis]


def _runs(agenda: Agenda, variant: str | None) -> list[Item]:
    return [item for item, _ in agenda.queue if variant in (None, item.variant)]


def _totals(agenda: Agenda, variant: str | None = None) -> tuple[Range, Range, float]:
    items = _runs(agenda, variant)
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
    if request.until_decided:
        yield "That is the most: the night stops once the sequential test has settled the arms."
    if request.rehearsed:
        yield "A rehearsal is free: these figures are for the live night."
    if agenda.attempts or request.budget is not None:
        cap = "" if request.budget is None else f" of a budget of {dollars(request.budget)}"
        yield f"Spent so far in this night: {dollars(agenda.budget().spent)}{cap}."


def _unpriced(agenda: Agenda, variant: str | None = None) -> list[str]:
    return [*dict.fromkeys(it.label for it in _runs(agenda, variant) if not it.estimate.usd)]


def _left_out(agenda: Agenda) -> Iterator[str]:
    for variant in agenda.request.variants:
        left_out = [each for each in agenda.left_out if each.variant == variant]
        yield from (each.why for each in left_out[:_MOST_NAMED])
        if more := len(left_out[_MOST_NAMED:]):
            yield f"`{variant}` does not apply to {plural(more, 'more cell')}, which --json names"
    for arm in agenda.idle_arms:
        yield f"the night would be refused, since `{arm.variant}` has no cell to run"
    for cell in (item.profile.cell for item in agenda.items if item.profile.cell.varied):
        kept = dict.fromkeys(left_alone(cell, scan_cell(cell)))
        yield from (f"{cell.label}: {text}" for text in kept)


def _warnings(agenda: Agenda) -> Iterator[str]:
    request = agenda.request
    if stop := read_stop(request.state.path):
        yield f"STOPPED blocks the next night until --acknowledge-usage-stop: {stop}"
    if request.state.is_running:
        yield "a night is running in this state folder now"
    for problem in agenda.ledger_problems[:5]:
        yield f"{problem.place.path.name}:{problem.place.line}: {problem.message}"
    yield from _left_out(agenda)
    for item in agenda.items:
        for warning in dict.fromkeys(filter(None, map(tier_warning, item.profile.launches))):
            yield f"{item.label}: {warning}"
    if request.budget is None:
        return
    if (spent := agenda.budget().spent) is None or _unpriced(agenda):
        yield f"the budget would be refused: {', '.join(_unpriced(agenda)) or 'a run'} is unpriced"
        return
    left, over = request.budget - spent, []
    for arms in rounds(queued(agenda)):
        if (usd := sum(each.usd or 0 for each in arms)) <= max(left, 0):
            left -= usd
        else:
            over.append(arms[0].cell)
    if over:
        yield f"not expected to fit the budget: {', '.join(dict.fromkeys(over))}"


def _usd(usd: Range | None) -> str:
    if usd is None:
        return "unpriced"
    return f"${usd.low:,.2f}-${usd.high:,.2f}" if usd.high else "$0"


def _minutes(seconds: Range) -> str:
    return f"{math.floor(seconds.low / 60)}-{math.ceil(seconds.high / 60)}"
