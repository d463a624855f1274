"""Runs the benchmarks, and prints the figures for docs/performance.md."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import psutil

from benchmarks import growth, in_a_run, ledger, parallel, versus, warm_check, worlds
from benchmarks.measuring import BenchmarkError, Settings
from runner.sandbox.confine import best_isolation
from runner.util.files import remove_tree
from tests.support import link_programs

INSPECT = "inspect-ai==0.3.298"
BENCHMARKS = {
    "one-cell": versus.one_cell,
    "night": versus.night,
    "parallel": parallel.waiting_night,
    "probes": parallel.probes,
    "tools": in_a_run.tools,
    "idle": in_a_run.idle,
    "cells": growth.cells,
    "rows": growth.rows,
    "ledger": ledger.ledger,
    "messages": growth.messages,
    "seats": growth.seats,
    "warm-check": warm_check.warm,
    "large-world": worlds.large_world,
    "setup": worlds.warm_setup,
    "redactor": worlds.redactor,
}
_NEED_INSPECT = {"one-cell", "night", "parallel"}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option(
    "--inspect",
    type=click.Path(path_type=Path, file_okay=False, resolve_path=True),
    metavar="VENV",
    help="Inspect AI's own environment, made there if need be. By default, a temporary one.",
)
@click.option("--rounds", type=click.IntRange(min=1), default=5, help="Timings for each median.")
@click.option("--quick", is_flag=True, help="Small sizes and one round, to see that it all works.")
def main(names: tuple[str, ...], inspect: Path | None, rounds: int, quick: bool) -> None:
    """Run the named benchmarks, or all. Exits 1 if a target is missed, 3 if one cannot run."""
    names, base, code = names or tuple(BENCHMARKS), Path(tempfile.mkdtemp(prefix="bench-")), 0
    try:
        (base / "programs").mkdir()
        inspect = _install(inspect or base / "inspect") if _NEED_INSPECT & set(names) else None
        programs = link_programs(base / "programs")
        settings = Settings(base, programs, inspect, 1 if quick else rounds, quick)
        click.echo(
            f"{_machine(inspect)}\n\n| Work | Measured | Target | Holds |\n|---|---|---|---|"
        )
        for name in names:
            try:
                for figure in BENCHMARKS[name](settings):
                    holds = "yes" if figure.holds else "**no**"
                    click.echo(f"| {figure.work} | {figure.measured} | {figure.target} | {holds} |")
                    code = max(code, not figure.holds)
            except BenchmarkError as error:
                click.echo(f"{name} could not be measured: {error}", err=True)
                code = 3
    finally:
        remove_tree(base)
    sys.exit(int(code))


def _install(venv: Path) -> Path:
    if not (venv / "bin/inspect").exists():
        click.echo(f"installing {INSPECT} in {venv}", err=True)
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", INSPECT], check=True, stdout=sys.stderr)
    return venv


def _machine(inspect: Path | None) -> str:
    installed = inspect.glob("lib/*/site-packages/inspect_ai-*.dist-info") if inspect else ()
    facts = [
        f"{platform.system()} {platform.machine()}",
        f"{os.cpu_count()} cores",
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        f"Python {platform.python_version()}",
        f"isolation by {best_isolation()}",
        *(f"Inspect AI {each.stem.partition('-')[2]}" for each in installed),
        f"load {os.getloadavg()[0]:.1f} at the start",
    ]
    return f"{', '.join(facts)}."


main()
