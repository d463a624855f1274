"""What a cell declares."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.bus.box import Box
from runner.cell.grammar.human import Human
from runner.cell.grammar.judges import Ask, Judge, Rule, Rules, Shell
from runner.cell.grammar.rubric import Rubric
from runner.cell.grammar.tests import Tests
from runner.cell.owner import Owner, OwnerKind
from runner.cell.variant import BASE, NamedFile, Pins, label
from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.spec.labels import Presentation
from runner.spec.place import Place

Env = Mapping[str, str]

DEFAULT_REQUESTER = "requester"
ONE_SHOT = "one-shot"
"""What a rehearsal calls a launch that answers one prompt, in place of a seat's id."""
NO_ONE_SHOT = "This rehearsal has no one-shot.sh."
"""What such a launch answers without a script."""
REHEARSAL_FOLDERS = ("rehearsal", "probes")
RUNNER_FOLDERS = ("pty", "logs", "state", ".runs")
"""What the runner itself writes at the top of a catalog."""


@dataclass(frozen=True)
class TerminalSpec:
    id: str
    name: str
    tags: Mapping[str, str]


@dataclass(frozen=True)
class Task:
    """A command beside a seat. Only a declared agent's has a terminal or a folder of its own."""

    id: str
    command: str
    env: Env
    place: Place
    workspace: str | None = None
    terminal: TerminalSpec | None = None


@dataclass(frozen=True)
class SeatDeclaration:
    """What a seat has from being an agent of the catalog."""

    identity: str
    folder: str
    """That of its declaration, from the catalog. Its boxes are there."""
    terminal: TerminalSpec | None
    """None if it has only `exec` tasks."""


@dataclass(frozen=True)
class Seat:
    id: str
    command: str
    workspace: str
    env: Env
    """All levels merged, and not yet expanded."""
    supervisor: str | None
    ding: bool
    tasks: tuple[Task, ...]
    eval_only: bool
    place: Place
    command_place: Place
    is_short: bool = False
    """It is in the short form, so cellrun wrote its command, and supplies its hooks."""
    persona: NamedFile | None = None
    shown: Presentation = field(default_factory=Presentation)
    declaration: SeatDeclaration | None = None

    @property
    def terminal(self) -> str | None:
        if not self.declaration:
            return self.id
        return self.declaration.terminal.id if self.declaration.terminal else None

    @property
    def box_folder(self) -> str:
        return self.declaration.folder if self.declaration else self.id


@dataclass(frozen=True)
class Canonical:
    """With `canonical-agents`, the seats are the agents that the catalog declares."""

    place: Place
    host: str
    files: frozenset[Path]
    """The declarations in the fixtures, for any host."""
    is_built: bool
    """The seats were read from a built world, and not from the fixtures."""
    may_change: bool
    """The cell has steps, or names an agent that no fixture declares."""


@dataclass(frozen=True)
class Step:
    label: str
    command: str
    workspace: str
    env: Env
    unset: tuple[str, ...]
    attempts: int
    interval: float
    required_exit: int | None
    """None with `allow-nonzero`."""
    place: Place
    command_place: Place

    @property
    def owner(self) -> Owner:
        return Owner.step(self.label)

    @property
    def check_name(self) -> str:
        """A step without `allow-nonzero` gates like a judge, under this name."""
        return f"{self.owner} exit {self.required_exit or 0}"

    @property
    def exit_variable(self) -> str:
        return f"RUN_{re.sub('[^A-Za-z0-9]', '_', self.label)}_EXIT"


@dataclass(frozen=True)
class SetupStep:
    """A command that installs dependencies. What it adds to the world is cached and shared."""

    label: str
    command: str
    workspace: str
    env: Env
    inputs: tuple[str, ...]
    """Globs for the files of the world that its result depends on. Empty for all of them."""
    writable: tuple[str, ...]
    """Globs for what each run gets a whole copy of."""
    timeout: float
    place: Place


@dataclass(frozen=True)
class Kickoff:
    sender: str
    recipient: str
    content: str
    """As written: the text itself, or the name of `file`."""
    file: Path | None
    place: Place


@dataclass(frozen=True)
class Varied:
    """What a variant made of a cell, beyond what the cell's own fields show."""

    name: str
    written: Cell
    pins: Mapping[Owner | None, Pins]
    """For each seat, task and step. None stands for a launch whose owner is unknown."""
    overlays: tuple[NamedFile, ...]
    """They are the last of the cell's copies."""
    rehearsal: NamedFile | None
    skipped_judges: tuple[str, ...]
    digest: str = ""


@dataclass(frozen=True)
class Cell:
    name: str
    path: Path
    """The KDL file."""
    host: str | None
    env: Env
    seats: tuple[Seat, ...]
    copies: tuple[NamedFile, ...]
    steps: tuple[Step, ...]
    kickoff: Kickoff | None
    timeout: float
    supervise: bool
    judges: tuple[Judge, ...]
    setups: tuple[SetupStep, ...] = ()
    humans: tuple[Human, ...] = ()
    allowed_hosts: tuple[str, ...] | None = None
    """None unless it is `hermetic`."""
    limits: Mapping[str, int] = field(default_factory=dict)
    exclusive: bool = False
    """No other run may go on beside it."""
    canonical: Canonical | None = None
    varied: Varied | None = None
    declared: Mapping[str, Harness] = field(default_factory=dict)
    """The harnesses that its corpus's policy adds."""

    @property
    def harnesses(self) -> Mapping[str, Harness]:
        return {**HARNESSES, **self.declared}

    @property
    def team_is_open(self) -> bool:
        """Whether its built world may have other agents than `seats`, which may cost money."""
        if not self.canonical or self.canonical.is_built:
            return False
        return self.canonical.may_change or bool(self.varied and self.varied.overlays)

    def box(self, catalog: Path, name: str) -> Box:
        seat = next((it for it in self.seats if it.declaration and it.id == name), None)
        if seat is None:
            return Box.flat(catalog, name)
        return Box(name, str(catalog / seat.box_folder), declared=True)

    @property
    def variant(self) -> str:
        return self.varied.name if self.varied else BASE

    @property
    def variant_digest(self) -> str | None:
        return self.varied.digest if self.varied else None

    @property
    def label(self) -> str:
        return label(self.name, self.variant)

    @property
    def as_written(self) -> Cell:
        return self.varied.written if self.varied else self

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def longest(self) -> float:
        """Seconds, if the team and every judge use all their time."""
        return self.timeout + sum(judge.timeout for judge in self.judges)

    @property
    def requester(self) -> str:
        return self.kickoff.sender if self.kickoff else DEFAULT_REQUESTER

    @property
    def participants(self) -> tuple[str, ...]:
        """Everyone who is declared to be on the bus."""
        named: list[Seat | Task | Human] = [*self.seats, *self.humans]
        named += (task for seat in self.seats for task in seat.tasks)
        return tuple(dict.fromkeys((*(each.id for each in named), self.requester)))

    @property
    def needs_evidence(self) -> bool:
        return bool(self.seats) or any(isinstance(j.check, Rules | Rubric) for j in self.judges)

    @property
    def has_a_lone_seat(self) -> bool:
        """Nobody can report to it, so the team is never `done`."""
        return sum(not (s.eval_only or s.id in self.asked_seats) for s in self.seats) == 1

    @property
    def asked_seats(self) -> set[str]:
        """Those that must outlive the team, to answer a judge."""
        return {judge.check.seat for judge in self.judges if isinstance(judge.check, Ask)}

    def is_judging(self, owner: Owner) -> bool:
        """Whether it is a judge, or a seat that a judge asks."""
        return owner.kind is OwnerKind.JUDGE or owner in map(Owner, self.asked_seats)

    def pins_for(self, owner: Owner | None) -> Pins:
        """What the variant asks of this owner's launches. Those that judge never vary."""
        if self.varied is None or (owner and self.is_judging(owner)):
            return Pins()
        return self.varied.pins.get(owner, self.varied.pins[None])

    def is_rehearsal_file(self, path: Path) -> bool:
        """Whether a file is used only where a stand-in plays every model."""
        return any(path.is_relative_to(self.folder / name) for name in REHEARSAL_FOLDERS)

    def shell_judges(self) -> Iterator[tuple[Judge, Shell]]:
        return ((judge, judge.check) for judge in self.judges if isinstance(judge.check, Shell))

    def rubric_judges(self) -> Iterator[tuple[Judge, Rubric]]:
        return ((judge, judge.check) for judge in self.judges if isinstance(judge.check, Rubric))

    def test_judges(self) -> Iterator[tuple[Judge, Tests]]:
        return ((judge, judge.check) for judge in self.judges if isinstance(judge.check, Tests))

    def rules(self) -> Iterator[Rule]:
        for judge in self.judges:
            if isinstance(judge.check, Rules):
                yield from judge.check.rules

    def chain_above(self, seat: str) -> list[str]:
        """A seat's supervisor, that one's supervisor, and so on."""
        supervisors = {each.id: each.supervisor for each in self.seats}
        chain = [seat]
        while (above := supervisors.get(chain[-1])) and above not in chain:
            chain.append(above)
        return chain[1:]
