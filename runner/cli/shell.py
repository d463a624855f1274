"""`cellrun shell`."""

import os
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags
from runner.cli.output import say
from runner.debug.shell import open_shell, world_for_shell
from runner.evidence.receipt import read_receipt
from runner.run.regrade import cell_today
from runner.schedule.night.state import find_any_run
from runner.util.text import one_line


@click.command("shell")
@click.argument("written", metavar="RUN", shell_complete=completion.runs)
@click.option("-c", "script", metavar="COMMAND", help="Run this, and exit with its code.")
@flags.switch("--kept", "Copy the catalog that --keep left, as it is now.")
@flags.corpus
def command(*, written: str, script: str | None, kept: bool, corpus_folder: Path | None) -> int:
    """Open bash in a fresh copy of the world of RUN, with the judges' environment.

    RUN is a run id, the start of one, a cell's name or `last`. Nothing is kept, and nothing is
    paid for: every agent CLI is a stand-in.
    """
    here = Corpus.here(corpus_folder)
    run = find_any_run(here, written)
    world = world_for_shell(run, kept=kept)
    cell, corpus = cell_today(run, read_receipt(run.receipt), here)
    if script is None and os.isatty(0):
        which = "stored world" if world == run.world else "kept catalog"
        say(f"A copy of the {which} of {one_line(run.run_id)}; it goes when you exit.")
        say('Judges run from "$SPEC_DIR", the cell\'s folder.')
    return open_shell(cell, corpus, run, world, script)
