"""`st2 up` and `st2 down`. `cellrun up` and `cellrun down` do their work here too."""

from __future__ import annotations

from runner.tools import inspection
from runner.tools.inspection import complain
from runner.tools.verbs import Args, Option, UsageError, verb
from runner.util.errors import UserError
from runner.util.text import plural, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.daemon.catalog import CatalogTarget
    from runner.daemon.passes import PassReport

INTERVAL = 30.0
GRACE = 10.0
"""Seconds for which a task that was alive is left dead: time for a restart by hand, or a `down`."""


@verb(
    "[PATH]",
    Option("--once", "Make one pass, and exit"),
    Option("--materialize-only", "Only render the workspaces"),
    Option("--agent ID", "With --materialize-only, only this agent"),
    Option("--task TASK", "With --once or --materialize-only, only this task"),
    Option("--interval SECS", f"The longest time between passes (default: {INTERVAL:g})"),
    Option("--grace SECS", f"How long a task is left dead (default: {GRACE:g})"),
    Option("--log-format FORMAT", "Log the loop with times and context, as `text` or `json`"),
    *inspection.WHERE,
)
def up(args: Args) -> int:
    """Keep a catalog's agents running. When this ends, they go on.

    st2 up --once --catalog ./net
    """
    args.exclusive("--once", "--materialize-only")
    args.exclusive("--agent", "--task")
    once, only_render = args.has("--once"), args.has("--materialize-only")
    if args.has("--agent") and not only_render:
        raise UserError("--agent requires --materialize-only")
    if args.has("--task") and not (once or only_render):
        raise UserError("--task requires --once or --materialize-only")
    interval, grace = args.number("--interval"), args.number("--grace")
    if interval == 0:
        raise UsageError("--interval must be more than 0")
    if (log_format := args.get("--log-format")) not in (None, "text", "json"):
        raise UsageError(f"--log-format takes text or json, not {log_format!r}")
    target = inspection.target(args, teams=True)
    if only_render:
        return materialize(target, args.get("--agent"), args.get("--task"))
    if once:
        return pass_once(target, args.get("--task"))
    return loop(target, interval or INTERVAL, GRACE if grace is None else grace, log_format)


@verb("[PATH]", *inspection.WHERE)
def down(args: Args) -> int:
    """Stop a catalog's tasks, and keep their records."""
    if not (any(args.words) or args.get("--catalog") or args.get("--root")):
        raise UserError(
            "refusing to tear down a catalog that was not named: $CATALOG alone is not enough",
            'pass --catalog "$CATALOG"',
        )
    return tear_down(inspection.target(args, teams=True).with_its_team())


def materialize(target: CatalogTarget, agent: str | None, task: str | None) -> int:
    from runner.daemon.passes import find_agent, find_task
    from runner.daemon.render import render

    catalog = target.read()
    agents = catalog.active
    if agent is not None:
        agents = [find_agent(catalog, agent)]
    elif task is not None:
        agents = [find_task(catalog, task)[0]]
    rendered = render(catalog, agents)
    errors = catalog.errors + rendered.errors
    for note in rendered.notes:
        print(printable(note))
    complain(rendered.warnings, errors)
    done = plural(len(rendered.notes), "operation")
    print(f"materialized {done} for host '{target.host}'; {plural(len(errors), 'error')}")
    return int(bool(errors))


def pass_once(target: CatalogTarget, task: str | None = None) -> int:
    from runner.daemon.locking import HostLock, turn
    from runner.daemon.pacing import Pacing
    from runner.daemon.passes import find_task, run_pass

    with turn(target.root):
        HostLock(target).refuse_if_held()
        catalog = target.read()
        report = run_pass(catalog, Pacing(0), None if task is None else find_task(catalog, task))
    return _print(f"reconcile pass on host '{target.host}':", report)


def loop(target: CatalogTarget, interval: float, grace: float, log_format: str | None) -> int:
    from runner.daemon.loop import PassLog, supervise

    supervise(target, PassLog(target, log_format).log, interval=interval, grace=grace)
    return 0


def tear_down(target: CatalogTarget) -> int:
    from runner.daemon.locking import turn
    from runner.daemon.passes import run_teardown

    with turn(target.root):
        report = run_teardown(target.read())
    return _print(f"teardown on host '{target.host}':", report)


def _print(heading: str, report: PassReport) -> int:
    from runner.daemon.passes import task_lines

    print("\n".join([heading, *task_lines(report.tasks)]))
    complain(report.warnings, report.errors)
    return int(bool(report.errors))
