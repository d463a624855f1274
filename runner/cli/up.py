"""`cellrun up`."""

import shlex
from pathlib import Path

import click

from runner.bus.directory import local_host, state_home
from runner.bus.names import checked_id
from runner.cli import flags
from runner.cli.output import say
from runner.daemon import hosting
from runner.daemon.catalog import CatalogTarget
from runner.daemon.cell.launching import check_seats
from runner.daemon.cell.world import prepare_world
from runner.daemon.locking import HostLock
from runner.tools import supervision
from runner.util.text import printable

host_flag = click.option("--host", metavar="NAME", help="Act for this host, not this machine's.")


def target_for(name: str, host: str | None, corpus_folder: Path | None) -> CatalogTarget:
    state = Path(state_home()).absolute()
    return hosting.find_target(name, checked_id(host or local_host()), state, corpus_folder)


@click.command("up")
@click.argument("name", metavar="CATALOG|CELL")
@flags.switch("--once", "Start what is missing, and exit.")
@click.option(
    "--interval",
    type=click.FloatRange(min=0, max=86400, min_open=True),
    default=supervision.INTERVAL,
    metavar="SECS",
    show_default=True,
    help="The longest time between passes.",
)
@click.option(
    "--grace",
    type=click.FloatRange(min=0, max=86400),
    default=supervision.GRACE,
    metavar="SECS",
    show_default=True,
    help="How long a task is left dead.",
)
@host_flag
@flags.log_format
@flags.corpus
def command(
    *,
    name: str,
    once: bool,
    interval: float,
    grace: float,
    host: str | None,
    log_format: str | None,
    corpus_folder: Path | None,
) -> int:
    """Keep a catalog's agents running, or a cell's team without its eval.

    A cell's steps run first, and only once.

    The agents go on when this ends: `cellrun down` stops them. They run as you, with your logins,
    no isolation and no budget.
    """
    target = target_for(name, host, corpus_folder)
    HostLock(target).refuse_if_held()
    cell = target.team if target.is_cell else None
    for warning in check_seats(cell) if cell else ():
        say(printable(f"warning: {warning}"))
    hosting.supply_tools(target)
    say(printable(f"catalog: {target.root}"))
    if cell:
        prepare_world(target, cell, say)
    down = ["cellrun", "down", name]
    down += ["--host", host] if host else []
    down += ["--corpus", str(corpus_folder)] if corpus_folder else []
    say(printable(f"The agents run until `{shlex.join(down)}`."))
    if once:
        return supervision.pass_once(target)
    return supervision.loop(target, interval, grace, log_format)
