"""From a declared agent to a seat."""

import shlex
from collections.abc import Mapping

from runner.cell.canonical.members import TeamMember
from runner.cell.model import Seat, SeatDeclaration, Task, TerminalSpec
from runner.spec.agent import MAIN_TASK, AgentTask, TaskKind
from runner.spec.expand import expand
from runner.spec.place import Place

_SET_FOR_A_TASK = ("CATALOG", "ST_ROOT", "PTY_ROOT", "ST_HOOKS", "PATH", "HOME", "TMPDIR")


def seat_of(member: TeamMember, bus_ids: Mapping[str, str], elsewhere: Place | None) -> Seat:
    """`bus_ids` is by each name that an agent goes by. `elsewhere` stands in for its file."""
    agent = member.agent
    tasks = [task for task in agent.tasks if task.launchable and not task.generated]
    terminals = [task for task in tasks if task.kind is TaskKind.PTY]
    main = max(terminals, key=_is_the_agent, default=None)

    def place(task: AgentTask) -> Place:
        named = (it for it in member.node.all(*TaskKind) if it.args[:1] == (task.name,))
        block = next(named, member.node)
        return elsewhere or [block, *block.all("command", "argv")][-1].place

    def env(task: AgentTask | None) -> dict[str, str]:
        return {**(task.env if task else {}), "ST_AGENT": agent.bus_id}

    def folder(task: AgentTask | None) -> str:
        return member.folder((task and task.cwd) or agent.workspace) or "."

    def beside(it: AgentTask) -> Task:
        return Task(it.id, _command(it), env(it), place(it), folder(it), _terminal(member, it))

    return Seat(
        id=agent.bus_id,
        command=_command(main) if main else "",
        workspace=folder(main),
        env=env(main),
        supervisor=bus_ids.get(agent.supervisor or "", agent.supervisor),
        ding=bool(main) and any(task.generated for task in agent.tasks),
        tasks=tuple(beside(task) for task in tasks if task is not main),
        eval_only=False,
        place=elsewhere or member.node.place,
        command_place=place(main) if main else elsewhere or member.node.place,
        declaration=SeatDeclaration(
            agent.identity, str(member.file.parent), _terminal(member, main) if main else None
        ),
    )


def awaited_seat(name: str, place: Place) -> Seat:
    """For an agent that the cell names, and that no fixture declares."""
    return Seat(name, "", ".", {"ST_AGENT": name}, None, False, (), False, place, place)


def _is_the_agent(task: AgentTask) -> tuple[bool, bool]:
    return task.name == MAIN_TASK, task.tags.get("role") == MAIN_TASK


def _terminal(member: TeamMember, task: AgentTask) -> TerminalSpec | None:
    if task.kind is not TaskKind.PTY:
        return None
    name = member.agent.shown.name if task.name == MAIN_TASK else None
    return TerminalSpec(task.id, name or member.agent.bus_id, task.tags)


def _command(task: AgentTask) -> str:
    return task.command or " ".join(["exec", *map(_shell_word, task.argv)])


def _shell_word(word: str) -> str:
    """`argv` has no shell, but st2 expands the catalog's variables in it."""
    parts = expand(word, {name: f"\0{name}\0" for name in _SET_FOR_A_TASK}).split("\0")
    pieces = (f'"${it}"' if at % 2 else shlex.quote(it) for at, it in enumerate(parts) if it)
    return "".join(pieces) or "''"
