"""The dry run: an agenda as a table, or as JSON."""

import math
import textwrap
import time
from collections.abc import Callable, Iterator
from typing import Any

from runner.cell.profile import UNKNOWN, UNPINNED
from runner.cell.scan import scan_cell
from runner.cell.strangers import strangers
from runner.cell.varying import foreign_models, left_alone
from runner.check.cells.variants import problems_of
from runner.evidence.ledger.pairs import LEAST_PAIRS
from runner.harness.table import tier_warning
from runner.provider.prices import sum_usd
from runner.report.text.columns import WIDTH, as_text, columns, wrapped
from runner.report.text.design import design_json, design_lines
from runner.schedule.capacity import Needs, time_for
from runner.schedule.dispatch import rounds
from runner.schedule.estimate import Basis, Estimate, Range, total
from runner.schedule.night.agenda import Agenda, Item
from runner.schedule.night.flow import queued
from runner.schedule.night.limits import blocking_stop
from runner.schedule.night.recovery import strays_in_words
from runner.schedule.stop import read_stop
from runner.util.clock import local_time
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
        "jobs": request.jobs.count,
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
            "runs_within_budget": fits[0] if (fits := _within_budget(agenda)) else None,
            "runs_within_time": _within_time(agenda),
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
        "model_seats": None if profile.is_unknown else profile.model_seats,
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
        profile.seats_shown,
        profile.cost_band,
        format_duration(profile.cell.timeout),
        str(len(profile.cell.judges)),
        UNKNOWN if profile.is_unknown and not estimate.usd else _usd(estimate.usd),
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
    """Dollars, seconds, and seconds at worst. The seconds allow for runs that go on together."""
    items = _runs(agenda, variant)

    def takes(seconds: Callable[[Item], float]) -> float:
        ends = time_for(((seconds(item), item.needs) for item in items), agenda.request.jobs)
        return round(max(ends, default=0.0), 6)

    return (
        total(item.estimate.usd for item in items if item.estimate.usd),
        Range(
            takes(lambda item: item.estimate.seconds.low),
            takes(lambda item: item.estimate.seconds.expected),
            takes(lambda item: item.estimate.seconds.high),
        ),
        takes(lambda item: item.profile.cell.longest),
    )


def _within_budget(agenda: Agenda) -> tuple[int, list[str]] | None:
    """How many runs are expected to fit, and the cells that lose some. None if it is unknown."""
    cap, spent = agenda.request.budget, agenda.budget().spent
    if cap is None or spent is None or _unpriced(agenda):
        return None
    left, fitting, over = cap - spent, 0, []
    for arms in rounds(queued(agenda)):
        if (usd := sum(each.usd or 0 for each in arms)) <= max(left, 0):
            left, fitting = left - usd, fitting + len(arms)
        else:
            over.append(arms[0].cell)
    return fitting, list(dict.fromkeys(over))


def _within_time(agenda: Agenda) -> int | None:
    if (until := agenda.request.until) is None:
        return None
    now, stops = time.time(), agenda.request.guard.stops().values()
    resets = {it.provider: it.reset_time or now for it in stops if agenda.request.wait_for_reset}
    by_start: dict[float, list[tuple[float, Needs]]] = {}
    for item, _ in agenda.queue:
        start = max([now, *(resets.get(name, now) for name in item.needs.providers)])
        by_start.setdefault(start, []).append((item.estimate.seconds.expected, item.needs))
    ends = [now]
    for start, runs in sorted(by_start.items()):
        begins = max(start, *ends)
        ends += (begins + end for end in time_for(runs, agenda.request.jobs))
    return sum(end <= until for end in ends[1:])


def _total_lines(agenda: Agenda) -> Iterator[str]:
    request = agenda.request
    usd, seconds, longest = _totals(agenda)
    unpriced = f" and {plural(n, 'unpriced cell')}" if (n := len(_unpriced(agenda))) else ""
    together = f" with {request.jobs.count} jobs" if request.jobs.count > 1 else ""
    runs = plural(len(agenda.queue), "run")
    yield (
        f"Total: {runs}, {_usd(usd)}{unpriced} at today's list prices "
        f"(about {dollars(usd.expected)}), {_minutes(seconds)} minutes{together}."
    )
    yield f"Worst case: {span(longest)}, if every team and judge uses all its time."
    if request.until_decided:
        yield "That is the most: the night stops once the sequential test has settled the arms."
    if request.rehearsed:
        yield "A rehearsal is free: these figures are for the live night."
    if agenda.attempts or request.budget is not None:
        cap = "" if request.budget is None else f" of a budget of {dollars(request.budget)}"
        yield f"Spent so far in this night: {dollars(agenda.budget().spent)}{cap}."
    if fits := _within_budget(agenda):
        yield f"The budget is expected to cover {fits[0]} of {runs}."
    if request.until is not None:
        in_time = f"{_within_time(agenda)} of {runs}"
        yield f"If it started now, about {in_time} would finish by {local_time(request.until)}."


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
        scan = scan_cell(cell)
        surprises = dict.fromkeys((*left_alone(cell, scan), *foreign_models(cell, scan)))
        yield from (f"{cell.label}: {text}" for text in surprises)
        for problem in problems_of(cell, agenda.request.corpus, runs_steps=False):
            yield f"the night would be refused: {cell.name}, {problem.message}"
    cells, trials, _, _ = _design(agenda)
    if agenda.request.until_decided and cells * (trials - 1) < LEAST_PAIRS:
        yield f"--until-decided cannot stop early here: settling takes {LEAST_PAIRS} pairs of runs"


def _warnings(agenda: Agenda) -> Iterator[str]:
    request = agenda.request
    if stop := blocking_stop(request, request.guard.stops().values()):
        yield f"STOPPED blocks the next night until --acknowledge-usage-stop: {stop}"
    elif stop := read_stop(request.state.path):
        effect = (
            "would wait out" if request.guard.is_own(stop) else "is not blocked by a rehearsal's"
        )
        yield f"the night {effect} STOPPED: {stop}"
    if request.state.is_running:
        yield "a night is running in this state folder now"
    elif strays := strays_in_words(agenda.attempts):
        yield f"{strays}; with --cluster, it fetches those in place of making them again"
    for problem in agenda.ledger_problems[:5]:
        yield f"{problem.place.path.name}:{problem.place.line}: {problem.message}"
    yield from _left_out(agenda)
    for item in agenda.items:
        for warning in dict.fromkeys(filter(None, map(tier_warning, item.profile.launches))):
            yield f"{item.label}: {warning}"
    for arms in agenda.by_cell:
        if any(item.profile.cell.team_is_open for item in arms):
            yield (
                f"{arms[0].name}: its steps may declare agents that these figures lack; "
                "--run builds its world, and prices the real team, before anything is spent"
            )
        found = strangers(arms[0].profile.cell, arms[0].profile.scan)
        for message in dict.fromkeys(each.message for each in found):
            yield f"{arms[0].name}: {message}, so its cost is not in these figures"
    if (fits := _within_budget(agenda)) and fits[1]:
        yield f"not expected to fit the budget: {', '.join(fits[1])}"
    elif not fits and request.budget is not None:
        unknown = {item.label for item in agenda.items if item.profile.is_unknown}
        unpriced = [label for label in _unpriced(agenda) if label not in unknown]
        if unpriced or agenda.budget().spent is None:
            yield f"the budget would be refused: {', '.join(unpriced) or 'a run'} is unpriced"


def _usd(usd: Range | None) -> str:
    if usd is None:
        return "unpriced"
    return f"${usd.low:,.2f}-${usd.high:,.2f}" if usd.high else "$0"


def _minutes(seconds: Range) -> str:
    return f"{math.floor(seconds.low / 60)}-{math.ceil(seconds.high / 60)}"
