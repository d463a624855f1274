"""`cellrun probe`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from runner.cell.corpus import Corpus, find_cell
from runner.cli import completion, flags
from runner.cli.output import say, show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.probe_result import SCHEMA, ProbeReport
from runner.probe import ladder
from runner.probe.orders import Settings
from runner.probe.price import Charge
from runner.probe.session import ProbeSession
from runner.probe.states import TRIALS
from runner.provider.prices import sum_usd
from runner.report.text.probe import corpus_summary, price_report, probe_report
from runner.util import codec
from runner.util.aio.interrupts import Interrupts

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

    session = ProbeSession(corpus, file, settings)
    if dry_run:
        show(_priced(session.bill()) if as_json else price_report(session.bill()))
        return 0
    if live_judges:
        say(price_report(session.bill()))

    def on_report(report: ProbeReport) -> None:
        if not as_json:
            show(probe_report(report, strict=strict) + "\n" * every)

    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            reports = session.run(interrupts, observer, on_report)
        if as_json:
            show(codec.to_json(_all(reports) if every else reports[0]))
        elif every:
            show(corpus_summary(reports, strict=strict))
    if session.stopped:
        return session.stopped.exit_code
    return max(report.exit_code(strict=strict) for report in reports)


def _require(needed: str, given: bool, dependents: Mapping[str, object]) -> None:
    for flag, value in dependents.items():
        if value is not None and not given:
            raise click.UsageError(f"{flag} needs {needed}.")


def _priced(bill: list[Charge]) -> str:
    estimate = sum_usd(charge.usd for charge in bill)
    data = {"schema": SCHEMA, "judges": codec.encode(bill), "estimate_usd": estimate}
    return json.dumps(data, indent=2)


def _all(reports: Sequence[ProbeReport]) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "verdict": ladder.highest(report.verdict for report in reports),
        "cells": reports,
    }
