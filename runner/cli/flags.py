"""Flags that mean the same on every command that has them."""

from __future__ import annotations

import math
import os
from pathlib import Path

import click

from runner.evidence.verdict import Mode

MOST_TRIALS = 1000


def _a_number(_context: click.Context, _flag: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not an amount.")
    return value


def _writable(_context: click.Context, _flag: click.Parameter, path: Path | None) -> Path | None:
    """Finding out after the runs would be too late."""
    if path:
        above = next(parent for parent in path.resolve().parents if parent.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise click.BadParameter(f"{above} is not a folder that can be written to.")
        if path.exists() and not path.is_file():
            raise click.BadParameter(f"{path} is not a regular file.")
    return path


corpus = click.option(
    "--corpus",
    "corpus_folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="The folder that has cells/, if not the nearest one above.",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
rehearse = click.option("--rehearse", is_flag=True, help="Replace each model with a script. Free.")
real_cli = click.option(
    "--real-cli", is_flag=True, help="With --rehearse, run the real CLIs against a scripted server."
)
no_isolation = click.option(
    "--no-isolation", is_flag=True, help="Run without hiding the judges from the team."
)
budget = click.option(
    "--budget",
    type=click.FloatRange(min=0, max=1e9, min_open=True),
    callback=_a_number,
    metavar="USD",
    help="Stop when this much has been spent, at list prices.",
)
trials = click.option(
    "--trials",
    type=click.IntRange(1, MOST_TRIALS),
    metavar="N",
    help="Run each cell N times, and report its pass rate.",
)
task = click.option(
    "--task",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    metavar="FILE",
    help="Send this paraphrase in place of the cell's kickoff.",
)
junit = click.option(
    "--junit",
    type=click.Path(path_type=Path, dir_okay=False),
    callback=_writable,
    metavar="FILE",
    help="Also write the results as JUnit XML.",
)
log_format = click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    help="Print the log, with times and context, in place of the usual progress.",
)


def mode(*, rehearse: bool, real_cli: bool) -> Mode:
    if real_cli and not rehearse:
        raise click.UsageError("--real-cli needs --rehearse: a live run always uses the real CLIs.")
    return Mode.REAL_CLI if real_cli else Mode.STAND_IN if rehearse else Mode.LIVE
