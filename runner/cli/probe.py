"""`cellrun probe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from runner.cell.corpus import Corpus, find_cell
from runner.cli import completion, flags, queueing, varying
from runner.cli.output import say, show
from runner.cli.watching import Verbosity, verbosity, watching
from runner.evidence.probe_result import SCHEMA, ProbeReport
from runner.probe import ladder
from runner.probe.orders import Settings
from runner.probe.session import ProbeSession
from runner.probe.states import TRIALS
from runner.provider.prices import sum_usd
from runner.report.text.probe import corpus_summary, price_report, probe_report
from runner.schedule.capacity import Jobs
from runner.util import codec
from runner.util.aio.interrupts import Interrupts


@click.command("probe")
@click.argument("name", metavar="[CELL]", required=False, shell_complete=completion.cells)
@flags.switch("--all", "every", "Probe every cell of the corpus.")
@click.option(
    "--probe",
    "only",
    metavar="NAME",
    multiple=True,
    help="Run only this probe, after the clean control. May repeat.",
)
@varying.options
@flags.switch("--auto", "Also try mutants of the rehearsal's own result.")
@flags.count(
    "--max-mutants",
    1,
    1000,
    f"With --auto, try at most N for a cell.  [default: {Settings.max_mutants}]",
)
@click.option("--seed", type=int, metavar="N", help="With --auto, what picks them.  [default: 0]")
@flags.switch("--keep", "Keep each probe's world, and print its path.")
@flags.switch("--strict", "Exit 1 for concerns too.")
@flags.switch("--live-judges", "Run the judges that need a model. Paid.")
@flags.count("--trials", 1, 99, f"With --live-judges, how often to ask each.  [default: {TRIALS}]")
@flags.budget
@flags.switch("--dry-run", "With --live-judges, print the price and stop.")
@queueing.jobs
@queueing.provider_jobs
@flags.as_json
@flags.no_isolation
@flags.corpus
@verbosity
def command(
    *,
    name: str | None,
    every: bool,
    variants: varying.AskedVariants,
    strict: bool,
    dry_run: bool,
    as_json: bool,
    corpus_folder: Path | None,
    verbosity: Verbosity,
    **asked: Any,
) -> int:
    """Rehearse CELL with right and wrong teams, and see whether its judges can tell them apart.

    Free, unless --live-judges is given.
    """
    if every == (name is not None):
        raise click.UsageError("Name one cell, or give --all.")
    _require("CELL", not every, {"probe": asked["only"] or None}, "probe")
    _require("--auto", asked["auto"], asked, "max_mutants", "seed")
    _require("--live-judges", asked["live_judges"], asked, "trials", "budget")
    _require("--live-judges", asked["live_judges"], {"dry_run": dry_run or None}, "dry_run")
    asked["jobs"] = Jobs(asked["jobs"], asked.pop("provider_jobs"))
    asked["show_runs"] = verbosity is Verbosity.VERBOSE
    settings = Settings(**{name: value for name, value in asked.items() if value is not None})
    file, corpus = (
        (None, Corpus.require(corpus_folder)) if name is None else find_cell(name, corpus_folder)
    )

    arms = variants.names(corpus)
    session, several = ProbeSession(corpus, file, settings, arms), every or len(arms) > 1
    if dry_run:
        bill = session.bill()
        priced = {"schema": SCHEMA, "judges": bill, "estimate_usd": sum_usd(c.usd for c in bill)}
        show(codec.to_json(priced) if as_json else price_report(bill))
        return 0
    if settings.live_judges:
        say(price_report(session.bill()))

    def on_report(report: ProbeReport) -> None:
        if not as_json:
            show(probe_report(report, strict=strict) + "\n" * several)

    with Interrupts() as interrupts:
        with watching(verbosity) as observer:
            reports = session.run(interrupts, observer, on_report)
        if as_json:
            verdict = ladder.highest(report.verdict for report in reports)
            whole = {"schema": SCHEMA, "verdict": verdict, "cells": reports}
            show(codec.to_json(whole if several else reports[0]))
        elif several:
            show(corpus_summary(reports, strict=strict))
    if session.stopped:
        return session.stopped.exit_code
    return max(report.exit_code(strict=strict) for report in reports)


def _require(needed: str, given: bool, asked: Mapping[str, object], *dependents: str) -> None:
    for name in dependents:
        if asked[name] is not None and not given:
            raise click.UsageError(f"--{name.replace('_', '-')} needs {needed}.")
