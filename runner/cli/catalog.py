"""`cellrun catalog`."""

import difflib
import itertools
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import flags
from runner.cli.output import say, show
from runner.evidence.ledger.catalog import FILE, render_catalog, stored_catalog, write_catalog
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.verdict import ExitCode
from runner.util.text import printable

_MOST_DIFF_LINES = 40


@click.command("catalog")
@flags.switch("--write", "Write CATALOG.md.")
@flags.switch("--check", "Exit 1 if CATALOG.md is missing or out of date.")
@flags.corpus
def command(*, write: bool, check: bool, corpus_folder: Path | None) -> int:
    """Make CATALOG.md from cells/ and evidence/. With neither flag, print it."""
    if write and check:
        raise click.UsageError("Give --write or --check, not both.")
    corpus = Corpus.require(corpus_folder)
    if write:
        for repair in Recorder(corpus).repair():
            say(repair)
        show(f"wrote {FILE}" if write_catalog(corpus) else f"{FILE} is up to date")
        return ExitCode.PASS
    wanted = render_catalog(corpus)
    if not check:
        show(wanted)
        return ExitCode.PASS
    stored = stored_catalog(corpus)
    if stored == wanted:
        show(f"{FILE} is up to date")
        return ExitCode.PASS
    if stored is not None:
        lines = stored.split("\n"), wanted.split("\n")
        diff = difflib.unified_diff(*lines, FILE, "generated", n=0, lineterm="")
        show(printable("\n".join(itertools.islice(diff, _MOST_DIFF_LINES))))
    state = "missing" if stored is None else "out of date"
    say(f"{FILE} is {state}: run `cellrun catalog --write`")
    return ExitCode.FAIL
