"""`cellrun init`."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import click

from runner.authoring.adoption import FileAction, FileChange, apply, planned_changes
from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.cell.profile import Broken, Profile, profile_cell
from runner.cli import flags
from runner.cli.output import say, show
from runner.util.text import one_line, printable


@click.command("init")
@flags.switch("--write", "--yes", "-y", "Make the changes without asking.")
@flags.corpus
def command(*, write: bool, corpus_folder: Path | None) -> None:
    """Move an st2 corpus over to cellrun. No cell is changed.

    It shows what it would write: forwarders in bin/, an entry in .gitignore, git attributes for the
    ledger and the cells, and a cellrun.kdl that pins the models in use and names the checks that
    the replaced scripts called. On a terminal it then asks; elsewhere it needs --write.
    """
    corpus = Corpus.require(corpus_folder)
    found = [profile_cell(corpus, Policy(), name) for name in corpus.names()]
    for each in found:
        if isinstance(each, Broken):
            say(printable(f"warning: no model of {each.name} is pinned, because {each.error}"))
    changes = planned_changes(corpus, [each for each in found if isinstance(each, Profile)])
    show("\n".join(line for change in changes for line in _lines(change, corpus)))
    if all(change.action is FileAction.KEEP for change in changes):
        show("Nothing to do.")
    elif write or (os.isatty(0) and os.isatty(1) and click.confirm("Write these?")):
        for change in changes:
            apply(change)
        show("Written. Next: `cellrun check`, then `cellrun catalog --write`, and commit.")
        if not shutil.which(os.environ.get("CELLRUN") or "cellrun"):
            say("note: `cellrun` is not on PATH; the forwarders need it there, or in $CELLRUN")
    else:
        show("Nothing was written. `cellrun init --write` makes these changes.")


def _lines(change: FileChange, corpus: Corpus) -> Iterator[str]:
    old = f"the old one becomes {change.backup.name}" if change.backup else "git has the old one"
    remark = f" ({old})" if change.action is FileAction.REPLACE else ""
    yield f"{change.action} {change.path.relative_to(corpus.root)}{remark}"
    yield from (f"    + {one_line(line)}" for line in change.added.splitlines())
