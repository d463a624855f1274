"""Flags that mean the same on every command that has them."""

from __future__ import annotations

from pathlib import Path

import click

from runner.evidence.verdict import Mode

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
    metavar="USD",
    help="Stop when this much has been spent, at list prices.",
)


def mode(*, rehearse: bool, real_cli: bool) -> Mode:
    if real_cli and not rehearse:
        raise click.UsageError("--real-cli needs --rehearse: a live run always uses the real CLIs.")
    return Mode.REAL_CLI if real_cli else Mode.STAND_IN if rehearse else Mode.LIVE
