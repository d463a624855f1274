"""`cellrun probe`."""

from __future__ import annotations

import datetime
import json
from pathlib import Path

import click

from runner.cell.corpus import find_cell
from runner.cell.load import load_cell
from runner.cli import flags
from runner.cli.output import say, show
from runner.probe.probing import Probing
from runner.probe.runs import Runs, Settings
from runner.report.probe_text import probe_report
from runner.system.interrupts import Interrupts
from runner.system.text import one_line


@click.command("probe")
@click.argument("name", metavar="CELL")
@click.option("--probe", "only", metavar="NAME", multiple=True, help="Run only this probe.")
@click.option("--keep", is_flag=True, help="Keep each probe's world, and print its path.")
@click.option("--strict", is_flag=True, help="Fail on concerns too.")
@flags.as_json
@flags.no_isolation
@flags.corpus
def command(
    *,
    name: str,
    only: tuple[str, ...],
    keep: bool,
    strict: bool,
    as_json: bool,
    no_isolation: bool,
    corpus_folder: Path | None,
) -> int:
    """Rehearse CELL with right and wrong teams, and see whether its judges can tell. Free."""
    path, corpus = find_cell(name, corpus_folder)
    settings = Settings(only=only, keep=keep, no_isolation=no_isolation)
    with Interrupts() as interrupts:
        runs = Runs(corpus, settings, interrupts)
        probing = Probing(load_cell(path), runs, datetime.datetime.now(datetime.UTC).date())
        with runs.working():
            report = probing.run(lambda probe, state: say(one_line(f"{probe}: {state}")))
        show(
            json.dumps(report.to_data(), indent=2)
            if as_json
            else probe_report(report, strict=strict)
        )
    return probing.stopped.exit_code if probing.stopped else report.exit_code(strict=strict)
