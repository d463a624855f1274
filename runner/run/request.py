"""What to run, as plain data that can be sent to a worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.model import Cell
from runner.cell.variant import BASE
from runner.evidence.verdict import Mode
from runner.world.snapshot import Snapshot


@dataclass(frozen=True)
class SeatChange:
    command: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    alone: bool = False
    """It gets no DING and no task."""


@dataclass(frozen=True)
class ProbeVariation:
    """Changes to a rehearsal, for testing the judges."""

    scripts: Mapping[str, Path] = field(default_factory=dict)
    """Files to stage in place of those in `rehearsal/`, by name."""
    before: Path | None = None
    """A bash script to run in the catalog before the steps."""
    after: Path | None = None
    """A bash script to run in the catalog between the team and the judges."""
    seats: Mapping[str, SeatChange] = field(default_factory=dict)
    judges: tuple[str, ...] | None = None
    """The ids of those to run, if not all."""
    keep_start: bool = False
    """Also store the world as the team finds it."""

    def apply(self, cell: Cell) -> Cell:
        seats = []
        for seat in cell.seats:
            change = self.seats.get(seat.id, SeatChange())
            command, env = change.command or seat.command, {**seat.env, **change.env}
            changed = replace(seat, command=command, env=env)
            seats.append(replace(changed, ding=False, tasks=()) if change.alone else changed)
        judges = (each for each in cell.judges if self.judges is None or each.id in self.judges)
        return replace(cell, seats=tuple(seats), judges=tuple(judges))


@dataclass(frozen=True)
class Regrade:
    """Judge a stored world, and start no step or seat."""

    only: tuple[str, ...] | None = None
    """The ids of the judges to run. The others keep their earlier result."""
    scores: Path | None = None
    """A person's scores, for rubric judges to take in place of a model's."""
    scripts: tuple[Path, ...] = ()
    """Bash scripts to run in place of the judges, each in a fresh copy of the world."""
    as_the_run_did: bool = False
    """The world is meant to be the run's own, and not a mutant of it."""
    seats: tuple[str, ...] | None = None
    skipped_judges: tuple[str, ...] = ()
    """Both say what the run's variant kept of the cell, whatever that variant has since become."""


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """It holds no credential, and each of its paths is relative to its snapshot."""

    cell: str
    variant: str = BASE
    run_id: str | None = None
    night: str | None = None
    trial: int | None = None
    sequential_test: bool = False
    mode: Mode = Mode.LIVE
    keep: bool = False
    no_isolation: bool = False
    budget: float | None = None
    """Dollars at which the run is stopped."""
    host: str | None = None
    timeout: float | None = None
    """In place of the cell's own."""
    task: Path | None = None
    """A kickoff to send in place of the cell's own."""
    live_judges: bool = False
    """In a rehearsal, pay for the judges' models all the same."""
    login: str | None = None
    """The kind of login that pays, in place of the policy's choice."""
    variation: ProbeVariation = field(default_factory=ProbeVariation)
    regrade: Regrade | None = None


@dataclass(frozen=True)
class Workplace:
    """The folders, on the worker's own machine, that a run writes to or must hide."""

    corpus: Path
    runs: Path
    held_out: tuple[Path, ...] = ()
    """More to hide from the team, such as a night's state folder."""
    source: Path | None = None
    """The folder of the run that a regrade judges."""
    clis: Mapping[str, Path] = field(default_factory=dict)
    """Real CLIs to use in place of those that would be found."""
    private: tuple[Path, ...] = ()
    """More to hide from the team and from its judges, such as a cluster's keys."""
    worker: str | None = None
    """The address of the cluster's worker that makes the run."""


@dataclass(frozen=True)
class Order:
    """All that a worker is given."""

    request: RunRequest
    snapshot: Snapshot
    workplace: Workplace

    @classmethod
    def in_place(
        cls, request: RunRequest, cell: Cell, corpus: Corpus, runs: Path | None = None
    ) -> Order:
        """With no copy made: for a look at a cell that leaves no evidence."""
        workplace = Workplace(corpus.root, runs or corpus.runs)
        return cls(request, Snapshot.in_place(cell, corpus), workplace)
