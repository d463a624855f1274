"""Flags that mean the same on every command that has them."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from runner.evidence.verdict import Mode

F = TypeVar("F", bound=Callable[..., Any])
MOST_TRIALS = 1000
MOST_JOBS = 128
STDOUT = Path("-")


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


class _Place(click.Path):
    """Whoever writes `-` means a standard stream, and never a file of that name."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-" and not self.allow_dash:
            self.fail("it takes a path, and not `-`. For one of that name, write ./-", param, ctx)
        found = super().convert(value, param, ctx)
        # A Path drops the `./`.
        return STDOUT.absolute() if found == STDOUT and value != "-" else found


def path(
    *names: str, folder: bool = False, exists: bool = False, stdout: bool = False, **more: Any
) -> Callable[[F], F]:
    """With `stdout`, `-` is accepted, and gives `STDOUT`."""
    kind = _Place(
        path_type=Path, file_okay=not folder, dir_okay=folder, exists=exists, allow_dash=stdout
    )
    return click.option(*names, type=kind, metavar="DIR" if folder else "FILE", **more)


def count(name: str, least: int, most: int | None, text: str) -> Callable[[F], F]:
    return click.option(name, type=click.IntRange(least, most), metavar="N", help=text)


def jobs(text: str) -> Callable[[F], F]:
    kind = click.IntRange(1, MOST_JOBS)
    return click.option("-j", "--jobs", type=kind, default=1, metavar="N", help=text)


def switch(*names: str) -> Callable[[F], F]:
    """The last argument is its help."""
    return click.option(*names[:-1], is_flag=True, help=names[-1])


corpus = path(
    "--corpus",
    "corpus_folder",
    folder=True,
    help="The folder that has cells/, if not the nearest one above.",
)
as_json = switch("--json", "as_json", "Print one JSON document and nothing else.")
rehearse = switch("--rehearse", "Replace each model with a script. Free.")
real_cli = switch("--real-cli", "With --rehearse, run the real CLIs against a scripted server.")
no_isolation = switch("--no-isolation", "Run without hiding the judges from the team.")
budget = click.option(
    "--budget",
    type=click.FloatRange(min=0, max=1e9, min_open=True),
    callback=_a_number,
    metavar="USD",
    help="Stop when this much has been spent, at list prices.",
)
trials = count("--trials", 1, MOST_TRIALS, "Run each cell N times, and report its pass rate.")
task = path("--task", exists=True, help="Send this paraphrase in place of the cell's kickoff.")
junit = path("--junit", callback=_writable, help="Also write the results as JUnit XML.")
markdown = path("--markdown", callback=_writable, help="Also write the summary as Markdown.")
log_format = click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    help="Print the log, with times and context, in place of the usual progress.",
)


def mode(*, rehearse: bool, real_cli: bool) -> Mode:
    if real_cli and not rehearse:
        raise click.UsageError("--real-cli needs --rehearse: a live run always uses the real CLIs.")
    return Mode.REAL_CLI if real_cli else Mode.STAND_IN if rehearse else Mode.LIVE
