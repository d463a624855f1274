"""`cellrun peek`."""

import os
from pathlib import Path

import click

from runner.cli import flags, stepping
from runner.cli.output import show
from runner.debug.running import find_seat
from runner.terminal.client import peek
from runner.terminal.escapes import only_colours, without_colours


@click.command("peek")
@stepping.seat
@stepping.which_run
@flags.switch("--full", "With the scrollback.")
@flags.switch("--plain", "Without colours, as when piped or with NO_COLOR.")
@flags.corpus
def command(
    *, seat: str, which: str | None, full: bool, plain: bool, corpus_folder: Path | None
) -> None:
    """Print the screen of SEAT: its id, or the end of one, such as `sup`."""
    place = find_seat(stepping.running(corpus_folder), seat, which)
    plain = plain or bool(os.environ.get("NO_COLOR")) or not os.isatty(1)
    screen = peek(place.registry, place.record, plain=plain, full=full)
    show(without_colours(screen) if plain else f"{only_colours(screen)}\x1b[0m")
