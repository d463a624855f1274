"""The seats of a cell that has `canonical-agents`, and the agents that its names mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.canonical.members import TeamMember, members_of_fixtures
from runner.cell.canonical.seats import awaited_seat, seat_of
from runner.cell.grammar.judges import Ask
from runner.cell.grammar.terms import KnownIds
from runner.cell.model import Canonical, Cell, Seat
from runner.spec.node import Node, Value
from runner.spec.place import Place
from runner.util.errors import suggestion

CANONICAL = "canonical-agents"


class AnyIds(KnownIds):
    """For a team that is not known yet. The cell is read again once it is."""

    def seat(self, node: Node, value: Value) -> str:
        return node.string(value)

    participant = seat


@dataclass(frozen=True)
class CanonicalTeam:
    canonical: Canonical
    seats: tuple[Seat, ...]
    bus_ids: dict[str, str]
    """By bus id, and by each identity."""

    def with_bus_ids(self, cell: Cell) -> Cell:
        """The kickoff and an `ask` may name an agent by its identity."""
        assert cell.kickoff is not None
        judges = (
            replace(it, check=replace(it.check, seat=self._meant(it.check.seat)))
            if isinstance(it.check, Ask)
            else it
            for it in cell.judges
        )
        kickoff = replace(cell.kickoff, recipient=self._meant(cell.kickoff.recipient))
        return replace(cell, canonical=self.canonical, kickoff=kickoff, judges=tuple(judges))

    def _meant(self, name: str) -> str:
        return self.bus_ids.get(name, name)


def read_canonical(
    top: Node, block: Node, fixtures: Sequence[Path], host: str, built: Sequence[TeamMember] | None
) -> CanonicalTeam:
    """`built` are the agents of the world after its steps. Without them, those of the fixtures."""
    node = block.required(CANONICAL).allow().shape(0)
    for other in (*top.all("team", "agent"), *block.all("team", "agent")):
        raise other.error(
            f"with `{CANONICAL}`, the catalog declares the whole team",
            "move this to a declaration in the fixture, such as agents/HOST/NAME/agent.kdl",
        )
    message = block.required("message", "{ ... }")
    written = members_of_fixtures(fixtures, host)
    local = [each for each in (written if built is None else built) if each.agent.host == host]
    if built is not None and not local:
        hosts = ", ".join(sorted({each.agent.host for each in built}))
        raise node.error(
            f"the catalog declares no agent for the host `{host}`",
            f"its agents are for {hosts}: name one with `host` or --host"
            if hosts
            else f"declare one in agents/{host}/NAME/agent.kdl",
        )
    bus_ids = _bus_ids(local)
    seats = [seat_of(*_as_written(each, written, bus_ids, node.place)) for each in local]
    asks = (ask for it in block.all("judges") for judge in it.children for ask in judge.all("ask"))
    awaited: dict[str, Seat] = {}
    for naming in (message.required("to"), *(ask for ask in asks if ask.args)):
        if (name := naming.string(naming.args[0]) if naming.args else naming.text()) not in bus_ids:
            if built is not None:
                raise naming.error(f"there is no agent `{name}`", suggestion(name, [*bus_ids]))
            awaited[name] = awaited_seat(name, naming.place)
    may_change = bool(awaited or block.all("run", "setup"))
    canonical = Canonical(
        place=node.place,
        host=host,
        files=frozenset(each.agent.path for each in written),
        is_built=built is not None,
        may_change=may_change,
    )
    return CanonicalTeam(canonical, (*seats, *awaited.values()), bus_ids)


def _bus_ids(local: Sequence[TeamMember]) -> dict[str, str]:
    names = [(it.agent.identity, it.agent.bus_id) for it in local]
    uses = Counter(name for pair in set(names) for name in pair)
    for each in (it for it in local if uses[it.agent.identity] > 1):
        raise each.node.error(
            f"`{each.agent.identity}` is this agent's identity, and another's bus id",
            "rename one of them",
        )
    return {name: bus_id for identity, bus_id in names for name in (bus_id, identity)}


def _as_written(
    member: TeamMember, written: Sequence[TeamMember], bus_ids: dict[str, str], otherwise: Place
) -> tuple[TeamMember, dict[str, str], Place | None]:
    """An error can point only to a fixture's KDL: a built world is gone when it is read."""
    same = (it for it in written if (it.file, it.node) == (member.file, member.node))
    source = next((it for it in same if it.file.suffix == ".kdl"), None)
    return (
        (replace(member, node=source.node), bus_ids, None)
        if source
        else (member, bus_ids, otherwise)
    )
