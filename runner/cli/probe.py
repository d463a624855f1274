"""`cellrun probe`."""

from __future__ import annotations

import datetime
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import click

from runner.cell.corpus import Corpus, find_cell
from runner.cell.load import load_cell
from runner.cell.policy import read_policy
from runner.cli import completion, flags
from runner.cli.output import say, show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.events import Event, Observer
from runner.evidence.probe_result import SCHEMA, ProbeReport
from runner.evidence.probe_store import store
from runner.probe import ladder
from runner.probe.price import Charge, charges, total
from runner.probe.probing import Probing
from runner.probe.runs import Runs, Settings
from runner.probe.states import TRIALS
from runner.provider.prices import Prices
from runner.report.text.probe import corpus_summary, price_report, probe_report
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import printable

MOST_MUTANTS = 20


@click.command("probe")
@click.argument("name", metavar="[CELL]", required=False, shell_complete=completion.cells)
@click.option("--all", "every", is_flag=True, help="Probe every cell of the corpus.")
@click.option(
    "--probe",
    "only",
    metavar="NAME",
    multiple=True,
    help="Run only this probe, after the clean control. May repeat.",
)
@click.option("--auto", is_flag=True, help="Also try mutants of the rehearsal's own result.")
@click.option(
    "--max-mutants",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"With --auto, try at most N for a cell.  [default: {MOST_MUTANTS}]",
)
@click.option("--seed", type=int, metavar="N", help="With --auto, what picks them.  [default: 0]")
@click.option("--keep", is_flag=True, help="Keep each probe's world, and print its path.")
@click.option("--strict", is_flag=True, help="Exit 1 for concerns too.")
@click.option("--live-judges", is_flag=True, help="Run the judges that need a model. Paid.")
@click.option(
    "--trials",
    type=click.IntRange(1, 99),
    metavar="N",
    help=f"With --live-judges, how often to ask each.  [default: {TRIALS}]",
)
@flags.budget
@click.option("--dry-run", is_flag=True, help="With --live-judges, print the price and stop.")
@flags.as_json
@flags.no_isolation
@flags.corpus
@verbosity
def command(
    *,
    name: str | None,
    every: bool,
    only: tuple[str, ...],
    auto: bool,
    max_mutants: int | None,
    seed: int | None,
    keep: bool,
    strict: bool,
    live_judges: bool,
    trials: int | None,
    budget: float | None,
    dry_run: bool,
    as_json: bool,
    no_isolation: bool,
    corpus_folder: Path | None,
    verbosity: Verbosity,
) -> int:
    """Rehearse CELL with right and wrong teams, and see whether its judges can tell them apart.

    Free, unless --live-judges is given.
    """
    if every == (name is not None):
        raise click.UsageError("Name one cell, or give --all.")
    _require("CELL", not every, {"--probe": only or None})
    _require("--auto", auto, {"--max-mutants": max_mutants, "--seed": seed})
    paying = {"--trials": trials, "--budget": budget, "--dry-run": dry_run or None}
    _require("--live-judges", live_judges, paying)
    settings = Settings(
        only=only,
        keep=keep,
        no_isolation=no_isolation,
        live_judges=live_judges,
        trials=trials or TRIALS,
        budget=budget,
        auto=auto,
        most_mutants=max_mutants or MOST_MUTANTS,
        seed=seed or 0,
        show_runs=verbosity is Verbosity.VERBOSE,
    )
    file, corpus = (
        (None, Corpus.require(corpus_folder)) if name is None else find_cell(name, corpus_folder)
    )

    def tell(report: ProbeReport) -> None:
        if not as_json:
            show(probe_report(report, strict=strict) + "\n" * every)

    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            runs = Runs(corpus, settings, interrupts, observer)
            queue = [_prepare(file, runs)] if file else _prepare_all(runs)
            if dry_run:
                bill = _bill(queue, runs)
                show(_priced(bill) if as_json else price_report(bill))
                return 0
            if live_judges:
                say(price_report(_bill(queue, runs)))
            reports = _probe_each(queue, runs, observer, tell if every else None)
        if as_json:
            show(json.dumps(_all(reports) if every else codec.encode(reports[0]), indent=2))
        elif every:
            show(corpus_summary(reports, strict=strict))
        else:
            tell(reports[0])
    if runs.stopped:
        return runs.stopped.exit_code
    return max(report.exit_code(strict=strict) for report in reports)


def _require(needed: str, given: bool, dependents: Mapping[str, object]) -> None:
    for flag, value in dependents.items():
        if value is not None and not given:
            raise click.UsageError(f"{flag} needs {needed}.")


def _prepare(file: Path, runs: Runs) -> Probing:
    return Probing(load_cell(file), runs, datetime.datetime.now(datetime.UTC).date())


def _prepare_all(runs: Runs) -> list[Probing | ProbeReport]:
    """A cell that cannot be probed is reported, and does not stop the others."""
    if not (names := runs.corpus.names()):
        raise UserError(f"{runs.corpus.cells} has no cells", "write one with `cellrun new NAME`")
    queue: list[Probing | ProbeReport] = []
    for name in names:
        try:
            queue.append(_prepare(runs.corpus.cell_file(name), runs))
        except UserError as error:
            queue.append(ladder.refusal(name, error))
    return queue


def _probe_each(
    queue: Sequence[Probing | ProbeReport],
    runs: Runs,
    observer: Observer,
    tell: Callable[[ProbeReport], None] | None,
) -> list[ProbeReport]:
    """`tell` hears each report of a corpus as it is made."""
    reports = []
    for each in queue:
        try:
            reports.append(each if isinstance(each, ProbeReport) else _probe(each, runs, observer))
        except UserError as error:
            if tell is None or isinstance(each, ProbeReport):
                raise
            reports.append(ladder.refusal(each.cell.name, error))
        if tell:
            tell(reports[-1])
        if runs.stopped:
            break
    return reports


def _probe(probing: Probing, runs: Runs, observer: Observer) -> ProbeReport:
    def progress(name: str, state: str) -> None:
        observer(Event("note", 0, {"text": f"{probing.cell.name}: {name}: {state}"}))

    with runs.working():
        report = probing.run(progress)
    if report.complete and probing.cell.folder.parent == runs.corpus.cells:
        try:
            # Without its mutants, so that what is stored does not depend on a flag.
            store(runs.corpus, probing.report())
        except OSError as error:
            say(printable(f"warning: the result could not be stored: {error}"))
    return report


def _bill(queue: Sequence[Probing | ProbeReport], runs: Runs) -> list[Charge]:
    prices = Prices(read_policy(runs.corpus.policy_file).prices)
    probings = (each for each in queue if isinstance(each, Probing))
    return [charge for each in probings for charge in charges(each, runs.settings.trials, prices)]


def _priced(bill: list[Charge]) -> str:
    estimate = total(charge.usd for charge in bill)
    data = {"schema": SCHEMA, "judges": codec.encode(bill), "estimate_usd": estimate}
    return json.dumps(data, indent=2)


def _all(reports: Sequence[ProbeReport]) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "verdict": ladder.highest(report.verdict for report in reports),
        "cells": [codec.encode(report) for report in reports],
    }
