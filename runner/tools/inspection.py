"""`st2 validate`, `ls`, `tasks` and `doctor`: the verbs that only look at a catalog."""

from __future__ import annotations

import os
import sys

from runner.bus.directory import state_home
from runner.bus.names import checked_id
from runner.tools import selection
from runner.tools.verbs import Args, Option, verb
from runner.util.errors import UserError
from runner.util.quickjson import dumps
from runner.util.text import one_line, plural, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from runner.daemon.catalog import Catalog, CatalogTarget

HOST = Option("--host HOST", "Act for this host (default: this machine's short name)")
WHERE = (selection.CATALOG, selection.ROOT, HOST)


def target(args: Args, *, teams: bool = False) -> CatalogTarget:
    """With `teams`, a team file may stand for the catalog, which is then that file's folder."""
    return flagged_target(args, next(iter(args.words), None), teams=teams)


def flagged_target(args: Args, path: str | None = None, *, teams: bool = False) -> CatalogTarget:
    """For a verb whose words are not the catalog. With no `pty`, that of `cellrun up` will do."""
    import shutil
    from pathlib import Path

    from runner.daemon.catalog import CatalogTarget
    from runner.daemon.teams import team_file

    root = Path(selection.root(args, path))
    team = team_file(root) if teams else None
    if not team and root.is_file():
        raise UserError(f"{root} is a file, not a catalog", "name the catalog's folder")
    host, state = checked_id(selection.host(args)), Path(state_home()).absolute()
    if (supplied := state / "cellrun/bin").is_dir() and not shutil.which("pty"):
        os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{supplied}"
    return CatalogTarget(team.parent if team else root, host, state, team)


def _running(args: Args) -> Catalog:
    return target(args).with_its_team().read()


def complain(warnings: Iterable[str], errors: Iterable[str]) -> None:
    for kind, texts in (("warning", warnings), ("error", errors)):
        for text in texts:
            print(f"{kind}: {printable(text)}", file=sys.stderr)


@verb("[PATH]", Option("--strict", "Fail on warnings too"), Option("--json", "Print JSON"), *WHERE)
def validate(args: Args) -> int:
    """Report everything that is wrong with a catalog's declarations."""
    catalog = target(args).read()
    import json

    from runner.daemon.validate import validate as find_issues
    from runner.git.operator import runner_commit
    from runner.spec.agent import IssueSeverity

    issues = [(each, os.path.relpath(each.path, catalog.root)) for each in find_issues(catalog)]
    errors = sum(issue.severity is IssueSeverity.ERROR for issue, _ in issues)
    warnings, agents = len(issues) - errors, len(catalog.declared.agents)
    if not catalog.root.is_dir():
        complain([f"there is no catalog at {catalog.root}"], [])
    if args.has("--json"):
        rows = [
            {
                "severity": issue.severity,
                "code": issue.code,
                "path": path,
                "agent": issue.agent,
                "message": issue.message,
            }
            for issue, path in issues
        ]
        about = {
            "schema": "st2.validate.v2",
            "policyProfile": "st2.core+catalog.v1",
            "agentSpecRevision": runner_commit() or "local.unknown",
        }
        totals = {"agents": agents, "errors": errors, "warnings": warnings}
        print(json.dumps({**about, "issues": rows, **totals}, indent=2))
    else:
        for issue, path in issues:
            print(f"{issue.severity.upper():<7}{one_line(f'{path}: {issue.message}')}")
        counts = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}"
        print(f"─ {counts} across {plural(agents, 'agent')}")
    return int(bool(errors or (warnings and args.has("--strict"))))


@verb("[PATH]", *WHERE)
def ls(args: Args) -> int:
    """List the agents and tasks that a catalog declares."""
    catalog = target(args, teams=True).read()
    for agent in catalog.agents:
        notes = {
            one_line(str(agent.desired)): not agent.should_run,
            "other host": agent.host != catalog.host,
        }
        marks = "".join(f"  [{note}]" for note, holds in notes.items() if holds)
        print(f"{agent.bus_id}  {one_line(os.path.relpath(agent.path, catalog.root))}{marks}")
        for task in agent.tasks:
            launch = one_line(task.command or " ".join(task.argv), 100) or "(no command)"
            print(f"  {task.kind:<4}  {task.id}  {launch}")
    if not (catalog.agents or catalog.errors):
        print(printable(f"no agents are declared in {catalog.root}"))
    complain(map(str, catalog.declared.flaws), catalog.errors)
    return int(bool(catalog.errors))


@verb("", Option("--json", "Print JSON. Required"), *WHERE)
def tasks(args: Args) -> None:
    """List this host's declared tasks, with the state of each."""
    if not args.has("--json"):
        raise UserError("`st2 tasks` prints only JSON", "add --json, or use `st2 ls`")
    from runner.daemon.inventory import SCHEMA, take_inventory

    catalog = _running(args)
    rows, errors = take_inventory(catalog)
    about = {"schema": SCHEMA, "catalog": os.path.realpath(catalog.root), "host": catalog.host}
    found = {"complete": not errors, "errors": errors, "tasks": [row.to_json() for row in rows]}
    print(dumps(about | found))
    if errors:
        raise UserError("task inventory incomplete")


@verb("[PATH]", Option("--require-supervisor", "Fail unless an `st2 up` loop is running"), *WHERE)
def doctor(args: Args) -> None:
    """Check that a catalog's agents are running and present."""
    catalog = _running(args)
    from runner.daemon.doctor import examine

    print(printable(f"st2 doctor — catalog {catalog.root}, host '{catalog.host}'"))
    problems = 0
    for check in examine(catalog, require_supervisor=args.has("--require-supervisor")):
        print(f"  {one_line(str(check))}", flush=True)
        problems += bool(check.problem)
    if problems:
        raise UserError(f"{problems} problem(s) found")
    print("\n✓ all checks passed")
