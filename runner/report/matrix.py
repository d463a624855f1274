"""Who is what: each seat's and agent's role, model and tools, and where one has drifted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.cell.model import Cell, Seat
from runner.cell.profile import UNKNOWN
from runner.check.agent_files.grants import granted, is_read_only
from runner.check.agent_files.schemas import schema_files, schema_name
from runner.check.documents import Document
from runner.check.problem import guarded
from runner.check.scope import Scope
from runner.check.subject import ModelSeat, Subject
from runner.check.table import RULES
from runner.check.target import CheckTarget
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError

_FLAGGED = (
    *("model-pin", "effort-pin", "model-allowed"),
    *("effort-allowed", "persona", "hooks", "hook-trust", "ding", "boot-prompt", "polling"),
    *("frontmatter", "line-budget", "sections", "references", "grants", "read-only", "delegation"),
)

_Flag = tuple[str, Place]


@dataclass(frozen=True)
class SeatRow:
    cell: str
    seat: str
    role: str
    harness: str | None
    model: str | None
    effort: str | None
    tools: str | None
    drift: tuple[str, ...]
    """The rules of `check` that it breaks."""


@dataclass(frozen=True)
class AgentRow:
    agent: str
    path: str
    kind: str
    role: str
    model: str | None
    declared_tools: tuple[str, ...] | None
    """None if it lists none, and so has them all."""
    granted_tools: tuple[str, ...] | None
    delegates: tuple[str, ...]
    schemas: tuple[str, ...]
    drift: tuple[str, ...]


@dataclass(frozen=True)
class Matrix:
    seats: tuple[SeatRow, ...]
    agents: tuple[AgentRow, ...]
    problems: tuple[str, ...]
    """Files that could not be read, so that their rows are missing."""


def read_matrix(target: CheckTarget) -> Matrix:
    """No step is run, so the workspace of a cell that has steps is not looked at."""
    scope = Scope(target, runs_steps=False)
    flags = [
        (rule, problem.place)
        for rule in _FLAGGED
        for problem in guarded(RULES[rule].find, scope, scope.corpus.policy_file)
        if not scope.ignores(rule, scope.tree.relative(problem.place.path))
    ]
    read = (*scope.declarations.values(), *scope.agent_files.values(), scope.policy_fault)
    faults = [each for each in read if isinstance(each, SourceError)]
    return Matrix(
        seats=tuple(row for subject in scope.subjects for row in _seats(subject, flags)),
        agents=tuple(_agent(scope, it, flags) for it in scope.agents if target.holds(it.path)),
        problems=tuple(
            f"{scope.tree.relative(each.place.path)}:{each.place.line}: {each.message}"
            for each in faults
        ),
    )


def _seats(subject: Subject, flags: Sequence[_Flag]) -> Iterator[SeatRow]:
    cell, models = subject.cell, {each.seat.id: each for each in subject.model_seats}
    for seat in cell.seats:
        role = _role(cell, seat)
        if not (each := models.get(seat.id)):
            harness = UNKNOWN if cell.canonical and not seat.declaration else None
            yield SeatRow(cell.name, seat.id, role, harness, None, None, None, ())
            continue
        launch, files = each.launch, _files(subject, each)
        lines = {(place.path, place.line) for place in (seat.place, each.place)}
        drift = {rule for rule, at in flags if (at.path, at.line) in lines or at.path in files}
        pins = (launch.harness, launch.model, launch.effort)
        tools = launch.cli.describe_tools(launch)
        yield SeatRow(cell.name, seat.id, role, *pins, tools, tuple(sorted(drift)))


def _files(subject: Subject, each: ModelSeat) -> set[Path]:
    briefing = subject.briefing(each)
    files = [*briefing.instructions, *filter(None, [briefing.hooks])] if briefing else []
    return {subject.source(file, 1, each.place).path for file in files} - {each.place.path}


def _role(cell: Cell, seat: Seat) -> str:
    if seat.id in cell.asked_seats:
        return "judge"
    if cell.kickoff and cell.kickoff.recipient == seat.id:
        return "lead"
    if any(other.supervisor == seat.id for other in cell.seats):
        return "supervisor"
    return "eval-only" if seat.eval_only else "worker"


def _agent(scope: Scope, agent: Document, flags: Sequence[_Flag]) -> AgentRow:
    try:
        grant = granted(scope, agent, "tools")
    except UserError:
        grant = None
    declared, delegates = agent.listed("tools"), agent.listed("agents") or frozenset()
    role = "read-only" if is_read_only(scope, agent) else "delegates" if delegates else "worker"
    model = agent.markdown.frontmatter.fields.get("model")
    models = model if isinstance(model, list) else [model]
    drift = {rule for rule, at in flags if at.path == agent.path or (grant and at == grant.place)}
    schemas = scope.once(schema_files)
    return AgentRow(
        agent=agent.name,
        path=agent.relative,
        kind=agent.kind,
        role=role,
        model=", ".join(each for each in models if isinstance(each, str)) or None,
        declared_tools=None if declared is None else tuple(sorted(declared)),
        granted_tools=tuple(sorted(grant.names)) if grant else None,
        delegates=tuple(sorted(delegates)),
        schemas=tuple(schema_name(at) for at in schemas if at.name in agent.markdown.text),
        drift=tuple(sorted(drift)),
    )
