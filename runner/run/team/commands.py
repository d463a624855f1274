"""The command that starts a seat or one of its tasks, with its folder and its variables."""

from runner.cell.model import Seat, Task
from runner.cell.owner import Owner
from runner.run.log import Faults, RunLog
from runner.run.steps import workspace
from runner.sandbox.jobs import Command
from runner.spec.expand import expand
from runner.world.environment import Environment

REQUESTER = "ST2_EVAL_REQUESTER"
"""Tells a canonical team whom to answer."""

_IN_DECLARED_VALUES = ("ST_ROOT", "PTY_ROOT", "ST_HOOKS")


def command_of(
    seat: Seat,
    child: Seat | Task,
    requester: str,
    environment: Environment,
    log: RunLog,
    faults: Faults,
) -> Command:
    """`child` is the seat itself, or a task of it."""
    given = {"ST_ROOT": str(environment.catalog)}
    if seat.supervisor:
        given["ST_SUPERVISOR"] = seat.supervisor
    folder, declared = child.workspace or seat.workspace, child.env
    cwd = workspace(environment.catalog, folder, Owner(seat.id), log, faults)
    if seat.declaration:
        given[REQUESTER] = requester
        known = environment.common | given
        own = {name: known[name].replace("$", "$$") for name in _IN_DECLARED_VALUES}
        # The environment expands each value once more, for the names that any cell may use.
        declared = {key: expand(it.replace("$$", "$$$$"), own) for key, it in declared.items()}
    home = environment.home(seat.id)
    return environment.command(
        child.command, Owner(child.id), home, cwd=cwd, given=given, declared=declared
    )
