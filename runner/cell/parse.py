"""From KDL nodes to a `Cell`. Only the task file is looked for: `load` checks the other files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from runner.bus.directory import local_host
from runner.bus.names import ID_RULE, is_id
from runner.cell.canonical.members import TeamMember
from runner.cell.canonical.team import CANONICAL, AnyIds, read_canonical
from runner.cell.grammar.confinement import read_hermetic, read_limits
from runner.cell.grammar.human import Human, read_human
from runner.cell.grammar.judges import Ask, read_judges
from runner.cell.grammar.short_seat import short_command, short_form
from runner.cell.grammar.terms import (
    KnownIds,
    catalog_path,
    command_in,
    paths_below,
    read_env,
    relative_file,
)
from runner.cell.model import (
    DEFAULT_REQUESTER,
    RUNNER_FOLDERS,
    Cell,
    Env,
    Kickoff,
    Seat,
    SetupStep,
    Step,
    Task,
)
from runner.cell.variant import NamedFile
from runner.harness.table import HARNESSES
from runner.spec.kdl import read_kdl
from runner.spec.labels import LABELS, read_presentation
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import suggestion

MOST_SEATS = 200
SETUP_TIMEOUT = 1800.0

_EVAL_NODES = (
    *("copy", "run", "message", "max-timeout", "supervise", "hermetic", "limits", "exclusive"),
    *("setup", "agent", "team", "human", "judges", CANONICAL),
)
_STEP_NODES = ("command", "workspace", "env", "unset", "retry", "allow-nonzero", "require-exit")


def parse_cell(
    path: Path, host: str | None = None, built: Sequence[TeamMember] | None = None
) -> Cell:
    """`host` replaces the cell's. `built` are the agents of its built world, if it is canonical."""
    top = read_kdl(path).allow("host", "env", "team", "agent", "eval")
    block = top.required("eval", "{ ... }").shape(0).allow(*_EVAL_NODES)
    env = read_env(top, {})
    seats = (*_seats(top, "", env, eval_only=False), *_seats(block, "", env, eval_only=True))
    own_host, message = top.optional("host"), block.optional("message")
    host = host or (_id(own_host, own_host.text()) if own_host else None)
    copies = tuple(NamedFile(path.parent / it.text(), it.place) for it in block.all("copy"))
    team = None
    if block.optional(CANONICAL):
        team = read_canonical(top, block, [it.source for it in copies], host or local_host(), built)
        seats = team.seats
    judges = block.optional("judges")
    limit = block.required("max-timeout", '"1200s"')
    if not limit.duration():
        raise limit.error("a cell needs some time", 'write max-timeout "1200s"')
    kickoff = _kickoff(message, path.parent) if message else None
    ids = _known_ids(seats, kickoff, block)
    if team and team.canonical.may_change and built is None:
        ids = AnyIds(ids.seats, ids.everyone)
    cell = Cell(
        name=path.stem,
        path=path,
        host=host,
        env=env,
        seats=seats,
        copies=copies,
        steps=tuple(_step(node, env) for node in block.all("run")),
        kickoff=kickoff,
        timeout=limit.duration(),
        supervise=block.flag("supervise"),
        judges=read_judges(judges, ids) if judges else (),
        setups=tuple(_setup(node, env) for node in block.all("setup")),
        humans=tuple(read_human(node, ids) for node in block.all("human")),
        allowed_hosts=read_hermetic(block.optional("hermetic")),
        limits=read_limits(block.optional("limits")),
        exclusive=block.flag("exclusive"),
    )
    cell = team.with_bus_ids(cell) if team else cell
    _check_consistency(cell, block)
    return cell


def parse_team(path: Path) -> tuple[Seat, ...]:
    """The seats outside `eval`, which a team file need not have."""
    top = read_kdl(path).allow("host", "env", "team", "agent", "eval")
    return tuple(_seats(top, "", read_env(top, {}), eval_only=False))


def _known_ids(seats: tuple[Seat, ...], kickoff: Kickoff | None, block: Node) -> KnownIds:
    humans = block.all("human")
    for node in humans:
        if _id(node, node.label()) in RUNNER_FOLDERS:
            raise node.error(f"the catalog keeps `{node.label()}/` for itself", "choose another id")
        if not seats:
            raise node.error("this cell has no seat for a human to talk to")
    others = [
        kickoff.sender if kickoff else DEFAULT_REQUESTER,
        *(node.label() for node in humans),
        *(["st2"] if block.flag("supervise") else []),  # It signs the notices of crashes.
        *(task.id for seat in seats for task in seat.tasks),
        *(seat.supervisor for seat in seats if seat.supervisor),
        *(seat.env["ST_AGENT"] for seat in seats),
    ]
    return KnownIds((seat.id for seat in seats), others)


def _seats(parent: Node, prefix: str, env: Env, *, eval_only: bool) -> Iterator[Seat]:
    for node in parent.all("team", "agent"):
        identifier = _id(node, prefix + _id(node, node.label()))
        if node.name == "agent":
            yield _seat(node, identifier, env, eval_only=eval_only)
        else:
            inner = read_env(node.allow("env", "team", "agent"), env)
            yield from _seats(node, f"{identifier}.", inner, eval_only=eval_only)


def _seat(node: Node, identifier: str, inherited: Env, *, eval_only: bool) -> Seat:
    node.allow(
        "workspace", "supervisor", "env", "command", "ding", "exec", "persona", *LABELS, *HARNESSES
    )
    if identifier in RUNNER_FOLDERS:
        raise node.error(f"the catalog keeps `{identifier}/` for itself", "choose another id")
    env = read_env(node, {"ST_AGENT": identifier, **inherited})
    supervisor, persona = node.optional("supervisor"), node.optional("persona")
    short = short_form(node)
    return Seat(
        id=identifier,
        command=short_command(short) if short else command_in(node),
        workspace=_workspace(node),
        env=env,
        supervisor=_id(supervisor, supervisor.text()) if supervisor else None,
        ding=node.flag("ding") if node.optional("ding") else short is not None,
        tasks=tuple(_task(task, identifier, env) for task in node.all("exec")),
        eval_only=eval_only,
        place=node.place,
        command_place=(short or node.required("command")).place,
        is_short=short is not None,
        persona=relative_file(persona) if persona else None,
        shown=read_presentation(node),
    )


def _task(node: Node, seat: str, inherited: Env) -> Task:
    identifier = _id(node, f"{seat}.{_id(node, node.allow('command', 'env').label())}")
    return Task(
        identifier, command_in(node), read_env(node, inherited), node.required("command").place
    )


def _label(step: Node) -> str:
    if not re.fullmatch(r"[^./][^/]{0,99}", label := step.label()) or not label.isprintable():
        raise step.error(f"{label!r} cannot name a step's files", "use letters, digits and `-`")
    return label


def _setup(node: Node, inherited: Env) -> SetupStep:
    node.allow("command", "workspace", "env", "inputs", "writable", "timeout")
    if not (timeout := node.duration_of("timeout", SETUP_TIMEOUT)):
        raise node.required("timeout").error("a setup needs some time", 'write timeout "30m"')
    return SetupStep(
        label=_label(node),
        command=command_in(node),
        workspace=(workspace := _workspace(node)),
        env=read_env(node, inherited),
        inputs=paths_below(node, "inputs", workspace),
        writable=paths_below(node, "writable", workspace),
        timeout=timeout,
        place=node.required("command").place,
    )


def _step(node: Node, inherited: Env) -> Step:
    label = _label(node.allow(*_STEP_NODES))
    retry = node.optional("retry")
    attempts = retry.shape(0).allow("attempts", "interval").optional("attempts") if retry else None
    required = node.optional("require-exit")
    required_exit = required.integer(0, 255) if required else 0
    return Step(
        label=label,
        command=command_in(node),
        workspace=_workspace(node),
        env=read_env(node, inherited),
        unset=tuple(name for unset in node.all("unset") for name in unset.texts()),
        attempts=attempts.integer(1, 10_000) if attempts else 3 if retry else 1,
        interval=retry.duration_of("interval", 1.0) if retry else 0.0,
        required_exit=None if node.flag("allow-nonzero") else required_exit,
        place=node.place,
        command_place=node.required("command").place,
    )


def _kickoff(node: Node, folder: Path) -> Kickoff:
    node.shape(0).allow("from", "to", "content")
    sender, recipient, content = (node.required(name) for name in ("from", "to", "content"))
    text = content.text()
    could_be_a_name = "\n" not in text and len(text.encode()) < 256
    is_file = could_be_a_name and (
        re.fullmatch(r"\.\.?/.*\.\w+|\.{0,2}/\S+|[^\s:]+\.(md|txt|markdown)", text)
        or (folder / text).is_file()
    )
    return Kickoff(
        sender=_id(sender, sender.text()),
        recipient=recipient.text(),
        content=text,
        file=folder / text if is_file else None,
        place=content.place,
    )


def _workspace(parent: Node) -> str:
    node = parent.optional("workspace")
    if node and node.text().startswith("$") and not re.match(r"\$\{?CATALOG\b", node.text()):
        raise node.error(f"`{node.text()}` is outside the catalog", "start it with ./ or $CATALOG")
    return catalog_path(node, node.text()) if node else "."


def _id(node: Node, text: str) -> str:
    if not is_id(text):
        raise node.error(f"{text!r} is not a safe id", ID_RULE)
    return text


def _check_consistency(cell: Cell, block: Node) -> None:
    if len(cell.seats) > MOST_SEATS:
        raise cell.seats[MOST_SEATS].place.error(f"a cell has at most {MOST_SEATS} seats")
    tasks = [task for seat in cell.seats for task in seat.tasks if task.id != seat.id]
    named: list[Seat | Task | Human] = [*cell.seats, *tasks, *cell.humans]
    _refuse_repeats("id", ((each.id, each.place) for each in named))
    _refuse_repeats("step label", ((step.label, step.place) for step in cell.steps))
    _refuse_repeats("setup label", ((setup.label, setup.place) for setup in cell.setups))
    _refuse_repeats("step variable", ((step.exit_variable, step.place) for step in cell.steps))

    ids = [seat.id for seat in cell.seats]
    addressed = [(j.check.seat, j.check.place) for j in cell.judges if isinstance(j.check, Ask)]
    if cell.kickoff:
        addressed.append((cell.kickoff.recipient, block.required("message").required("to").place))
    for seat, place in addressed:
        if seat not in ids:
            hint = suggestion(seat, ids) if ids else "declare an `agent` with that id"
            raise place.error(f"there is no seat `{seat}`", hint)

    for seat, place in addressed[: -1 if cell.kickoff else None]:
        if not any(it.terminal for it in cell.seats if it.id == seat):
            hint = "give it a `command` or a `pty` task: exec tasks are stopped before the judges"
            raise place.error(f"`{seat}` has no terminal, so it cannot be asked", hint)

    # A team cell's steps only set it up, so they say nothing of the team.
    steps_gate = not cell.seats and any(step.required_exit is not None for step in cell.steps)
    if not (steps_gate or cell.canonical) and all(judge.signal for judge in cell.judges):
        raise (block.optional("judges") or block).error(
            "no gating judge, so this cell could never pass", "add a `judge` without `signal`"
        )


def _refuse_repeats(kind: str, named: Iterable[tuple[str, Place]]) -> None:
    seen: dict[str, Place] = {}
    for name, place in named:
        if name in seen:
            raise place.error(
                f"duplicate {kind} `{name}`", f"rename this or the one on line {seen[name].line}"
            )
        seen[name] = place
