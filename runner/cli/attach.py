"""`cellrun attach`."""

import contextlib
import os
from pathlib import Path

import click

from runner.cli import flags, stepping
from runner.cli.output import say
from runner.debug.running import find_seat
from runner.terminal.attach import attach
from runner.terminal.escapes import EscapeFilter
from runner.terminal.registry import RUNNING
from runner.util.errors import UserError
from runner.util.text import one_line

_OTHER_SCREEN = b"\x1b[?1049h"
_OWN_SCREEN = b"\x1b[r\x1b[?1l\x1b[?7h\x1b[?2026l\x1b[?1049l"


@click.command("attach")
@stepping.seat
@stepping.which_run
@flags.switch("--type", "typing", "Send your keys to it. The receipt will say so.")
@flags.corpus
def command(*, seat: str, which: str | None, typing: bool, corpus_folder: Path | None) -> None:
    """Watch the terminal of SEAT: its id, or the end of one, such as `sup`.

    Ctrl+\\ detaches, and leaves the seat running. So does Ctrl+C, without --type.
    """
    place = find_seat(stepping.running(corpus_folder), seat, which)
    name = one_line(place.record.id)
    if not os.isatty(1):
        raise UserError("attach needs a terminal", f"`cellrun peek {name}` prints the screen")
    if place.record.status != RUNNING:
        raise UserError(f"{name} has exited", f"`cellrun peek {name}` prints its last screen")
    (columns, rows), ours = place.record.size, os.get_terminal_size(1)
    label = f" {name}, {'taking your keys' if typing else 'read-only'}; Ctrl+\\ detaches "
    # Only the seat's own rows scroll, so on a taller screen the label stays.
    region = "" if typing else f"\x1b[1;{int(rows)}r"
    escapes = EscapeFilter()
    after_the_first = [f"\x1b7{region}\x1b[999;1H\x1b[7m{label}\x1b8".encode()]

    def filtered(data: bytes) -> bytes:
        return escapes.feed(data) + (after_the_first.pop() if after_the_first else b"")

    os.write(1, _OTHER_SCREEN)
    try:
        code = attach(place.registry, place.record.id, read_only=not typing, shown=filtered)
    finally:
        with contextlib.suppress(OSError):
            os.write(1, _OWN_SCREEN)
    say(f"detached from {name}" if code is None else f"{name} exited with code {code}")
    if not typing and (ours.columns < columns or ours.lines < rows):
        say(f"note: its screen is {columns}x{rows}, and yours only {ours.columns}x{ours.lines}")
