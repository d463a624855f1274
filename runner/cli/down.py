"""`cellrun down`."""

from pathlib import Path

import click

from runner.cli import flags
from runner.cli.output import say
from runner.cli.up import host_flag, target_for
from runner.daemon import hosting
from runner.daemon.cell.steps import end_leftovers
from runner.tools import supervision


@click.command("down")
@click.argument("name", metavar="CATALOG|CELL")
@host_flag
@flags.corpus
def command(*, name: str, host: str | None, corpus_folder: Path | None) -> int:
    """Stop what `cellrun up` started: the supervisor, then every task. No file is deleted."""
    target = target_for(name, host, corpus_folder).with_its_team()
    if pid := hosting.stop_supervisor(target):
        say(f"stopped the supervisor (pid {pid})")
    hosting.supply_tools(target)
    code = supervision.tear_down(target)
    if target.is_cell:
        end_leftovers(target)
    return code
