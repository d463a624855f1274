"""Choosing among past runs, as `runs` and `compare` both do."""

import fnmatch
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cell.variant import BASE
from runner.cli import flags
from runner.cli.output import say
from runner.evidence.ledger.row import Row
from runner.schedule.night.runs import known_runs, night_named
from runner.schedule.night.state import StateFolder
from runner.util.errors import UserError, suggestion
from runner.util.text import one_line, plural, printable

_MOST_WARNINGS = 5

cells = click.option(
    "--cell", "cells", multiple=True, metavar="GLOB", help="Only these cells. Repeatable."
)
nights = click.option(
    "--night",
    "nights",
    multiple=True,
    metavar="NIGHT",
    help="Only this night: last, previous, or the start of an id. Repeatable.",
)
rehearse = flags.switch("--rehearse", "Take rehearsals in place of live runs.")
state_dir = flags.path(
    "--state-dir",
    folder=True,
    exists=True,
    help="The night's state folder, if not .eval-runs/overnight.",
)


def options(command: flags.F) -> flags.F:
    """Gives the command `cells`, `nights`, `rehearse` and `state_dir`."""
    for option in (state_dir, rehearse, nights, cells):
        command = option(command)
    return command


def selected_runs(
    corpus: Corpus,
    *,
    cells: Sequence[str] = (),
    nights: Sequence[str] = (),
    variants: Sequence[str] = (),
    rehearse: bool = False,
    state_dir: Path | None = None,
) -> list[Row]:
    """Oldest first. Lines of a ledger that cannot be read are left out, and named on stderr."""
    known = known_runs(corpus, StateFolder.of(corpus, state_dir), rehearsed=rehearse)
    for problem in known.problems[:_MOST_WARNINGS]:
        say(f"warning: left out: {printable(str(problem))}")
    if more := len(known.problems[_MOST_WARNINGS:]):
        say(f"warning: left out: {plural(more, 'more line')}, which `cellrun check` names")
    rows = list(known.rows)
    if nights:
        wanted = {night_named(rows, written) for written in nights}
        rows = [row for row in rows if row.night in wanted]
    if cells:
        names = sorted({*corpus.names(), *(row.cell for row in known.rows)})
        wanted = {name for glob in cells for name in _matching(names, glob, "cell")}
        rows = [row for row in rows if row.cell in wanted]
    if variants:
        names = sorted({BASE, *(row.variant for row in known.rows)})
        wanted = {name for glob in variants for name in _matching(names, glob, "run's variant")}
        rows = [row for row in rows if row.variant in wanted]
    return rows


def _matching(names: list[str], glob: str, what: str) -> list[str]:
    if found := [name for name in names if name == glob or fnmatch.fnmatchcase(name, glob)]:
        return found
    hint = suggestion(glob, names) if names else None
    raise UserError(f"no {what} matches `{one_line(glob)}`", hint)
