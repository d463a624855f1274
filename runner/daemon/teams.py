"""A team file, such as a cell's, as agents for the daemon. Its `eval` block plays no part."""

from pathlib import Path

from runner.spec.agent import MAIN_TASK, Agent, AgentTask, Code, Issue, TaskKind, ding_task
from runner.spec.declaration import explain
from runner.spec.discovery import Declarations
from runner.spec.kdl import read_kdl
from runner.spec.listing import stamps
from runner.util.errors import UserError


def team_file(path: Path) -> Path | None:
    """`path` if it is a .kdl file, or a folder's only top-level one if that is a team's."""
    if path.suffix == ".kdl" and not path.is_dir():
        if not path.is_file():
            raise UserError(f"there is no team file at {path}")
        return path
    names = (each.name for each in path.glob("*.kdl"))
    files = [path / name for name in names if name[0] != "." and name != "cellrun.kdl"]
    try:
        return files[0] if len(files) == 1 and read_kdl(files[0]).all("team", "eval") else None
    except UserError:
        # A cell's file is named after its folder, and stays a cell's while it is broken.
        return files[0] if files[0].stem == path.name and (path / "fixture").is_dir() else None


def read_team(path: Path, host: str, *, has_launchers: bool = False) -> Declarations:
    from runner.cell.parse import parse_team

    stamped, agents = stamps([str(path)]), []
    try:
        seats = parse_team(path)
        for seat in (
            each for each in seats if (each.is_short or each.persona) and not has_launchers
        ):
            raise seat.place.error(
                f"only a cell can give `{seat.id}` a persona from outside its workspace",
                "use `cellrun up CELL`; or write its `command` in full, and put its persona and "
                "hooks in the workspace",
            )
    except UserError as error:
        issue = Issue(Code.PARSE_ERROR, path, explain(error, path))
        return Declarations(unreadable=(issue,), stamps=stamped)
    for seat in seats:
        tags = {"role": "agent"}
        tasks = [AgentTask(MAIN_TASK, seat.id, TaskKind.PTY, seat.command, tags=tags, env=seat.env)]
        tasks += [ding_task(seat.id, seat.env)] if seat.ding else []
        tasks += [
            AgentTask(it.id[len(seat.id) + 1 :], it.id, TaskKind.EXEC, it.command, env=it.env)
            for it in seat.tasks
        ]
        workspace = f"$CATALOG/{seat.workspace.replace('$', '$$')}"
        agents.append(
            Agent(
                seat.id,
                host,
                path,
                tuple(tasks),
                workspace,
                seat.supervisor,
                flat=True,
                shown=seat.shown,
            )
        )
    return Declarations(tuple(agents), stamps=stamped)
