"""One cell under check, with what several rules want to know of it worked out once."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.grammar.protocol_rules import Reports
from runner.cell.load import file_problems, judge_scripts
from runner.cell.model import Cell, Seat
from runner.cell.owner import Owner
from runner.cell.persona import persona_files, supplied_text
from runner.cell.policy import Policy
from runner.cell.scan import FoundLaunch, LaunchScan, Script, scan_cell
from runner.check.problem import Shared
from runner.check.tree import Tree
from runner.check.world import Briefings, World, materialize, with_its_team
from runner.harness.base import Launch
from runner.harness.table import HARNESSES
from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError
from runner.world.briefing import Briefing, WorldFile, read_briefing

_ON_THE_BUS = re.compile(r"(?i)\bst2 message\b|\binbox\b|\bDING\b")


@dataclass(frozen=True)
class ModelSeat:
    seat: Seat
    launch: Launch
    """As the cell has it, since its workspace is made for that harness under any variant."""
    place: Place
    """Of the launch."""

    @property
    def owner(self) -> Owner:
        return Owner(self.seat.id)


class Subject(Shared):
    def __init__(self, cell: Cell, tree: Tree, policy: Policy, *, runs_steps: bool) -> None:
        super().__init__()
        self._written = cell = policy.applied_to(cell)
        self.tree = tree
        self.policy = policy
        self._runs_steps = runs_steps
        self._same_world: Subject | None = None
        self._buildable = bool(cell.seats) and (runs_steps or not (cell.steps or cell.setups))
        self.fixture_files = {path for copy in cell.copies for path in tree.below(copy.source)}
        task = [tree.note(cell.kickoff.file)] if cell.kickoff and cell.kickoff.file else []
        self._written_scan = scan = scan_cell(cell)
        personas = [tree.note(seat.persona.source) for seat in cell.seats if seat.persona]
        with contextlib.suppress(UserError):  # The rule `missing-file` reports it.
            personas += (tree.note(path) for seat in cell.seats for path in persona_files(seat))
        if cell.varied and cell.varied.rehearsal:
            tree.below(cell.varied.rehearsal.source)
        for script, _ in judge_scripts(cell):
            tree.note(script)
        for rule in cell.rules():
            if isinstance(rule, Reports) and rule.schema:
                tree.note(rule.schema)
        read = (*scan.scripts, *(each.script for each in scan.found))
        scripts = {tree.note(script.path) for script in read}
        for path in scripts:
            tree.note(path.parent)
        found = {*tree.below(cell.folder), *self.fixture_files, *task, *scripts}
        found.update(Path(os.path.normpath(path)) for path in personas)
        self.files = sorted(path for path in found if path.is_symlink() or path.exists())
        """All that the cell holds or names, in shared folders too."""

    @functools.cached_property
    def cell(self) -> Cell:
        """The rules hold a canonical team to the policy as it is once the steps have run."""
        if self._written.team_is_open and self._runs_steps:
            return with_its_team(self._written, Corpus(self.tree.root))
        return self._written

    @functools.cached_property
    def scan(self) -> LaunchScan:
        return self._written_scan if self.cell is self._written else scan_cell(self.cell)

    def under(self, varied: Cell) -> Subject:
        """The same cell under a variant. Its world is built anew only if it may differ."""
        subject = Subject(varied, self.tree, self.policy, runs_steps=self._runs_steps)
        if (varied.copies, varied.steps) == (self.cell.copies, self.cell.steps):
            subject._same_world = self
        return subject

    @functools.cached_property
    def model_seats(self) -> list[ModelSeat]:
        """Those that become an interactive CLI. A one-shot launch has no contract to keep."""
        found = ((seat, self.scan.of_seat(seat.id)) for seat in self.cell.seats)
        return [
            ModelSeat(seat, at.written or at.launch, self.launch_place(at))
            for seat, at in found
            if at
        ]

    def launch_place(self, found: FoundLaunch) -> Place:
        if not found.script.text:
            return Place(found.script.path, found.line)
        return self.place(found.script, found.line - found.script.first_line + 1)

    @functools.cached_property
    def bus_seats(self) -> list[ModelSeat]:
        """The model seats that someone will write to."""
        cell = self.cell
        addressed = {*cell.asked_seats, *(seat.supervisor for seat in cell.seats)}
        addressed |= {cell.kickoff.recipient} if cell.kickoff else set()
        addressed |= {seat.id for seat in cell.seats if seat.ding}
        return [
            e
            for e in self.model_seats
            if e.seat.id in addressed or _ON_THE_BUS.search(self.taught(e))
        ]

    @functools.cached_property
    def built(self) -> World | SourceError | None:
        """None for a cell without a team, or one that lacks a file and so cannot be built."""
        if self._same_world:
            return self._same_world.built
        try:
            if not self._buildable or any(file_problems(self.cell)):
                return None
            return materialize(self.cell, Corpus(self.tree.root), self._brief)
        except (UserError, OSError) as error:
            return placed(error, self.cell.path)

    def briefing(self, each: ModelSeat, harness: str | None = None) -> Briefing | None:
        key = (each.seat.id, harness or each.launch.harness)
        return self.built.briefings.get(key) if isinstance(self.built, World) else None

    def supplied(self, each: ModelSeat) -> str:
        """What cellrun tells it from outside its workspace. Empty if a file of that is missing."""
        try:
            return supplied_text(each.seat)
        except UserError:
            return ""

    def instructions(self, each: ModelSeat) -> tuple[WorldFile, ...]:
        return briefing.instructions if (briefing := self.briefing(each)) else ()

    def taught(self, each: ModelSeat) -> str:
        """All that a seat has been told by the time it starts."""
        files = (file.text for file in self.instructions(each))
        return "\n\n".join([*each.launch.args, *files, self.supplied(each)])

    def place(self, script: Script, line: int) -> Place:
        """A line of a script. A command's lines need not be those of the KDL that holds it."""
        if script.path.suffix != ".kdl":
            return Place(script.path, line)
        opening = self.tree.text(script.path).split("\n")[script.first_line - 1]
        if opening.rstrip().endswith('"""'):
            return Place(script.path, script.first_line + line)
        # A KDL 1 string runs over lines as it is. One with `\n` escapes stays on its line.
        spans_lines = "\\n" not in opening and opening.endswith(script.text.partition("\n")[0])
        return Place(script.path, script.first_line + (line - 1 if spans_lines else 0))

    def source(self, file: WorldFile, line: int, otherwise: Place) -> Place:
        """Where a file of the world is written: its own place in a fixture, or a step's source."""
        own = [copy.source / file.path for copy in reversed(self.cell.copies)]
        named = sorted(p for p in self.fixture_files if p.suffix == Path(file.path).suffix)
        for path in (*own, *named):
            try:
                if self.tree.text(path) == file.text:
                    return Place(path, line)
            except UserError:
                continue
        return otherwise

    def _brief(self, catalog: Path) -> Briefings:
        briefings = {}
        for each in self.model_seats:
            for name, harness in HARNESSES.items():
                # A file that only another CLI would read is no fault of this cell.
                with contextlib.suppress(*(() if name == each.launch.harness else (UserError,))):
                    found = read_briefing(catalog, _workspace(each), harness.contract)
                    briefings[each.seat.id, name] = found
        return briefings


def _workspace(each: ModelSeat) -> str:
    folder = each.launch.folder or "."
    if in_catalog := re.match(r"\$\{?CATALOG\}?(?:/(.*))?$", folder):
        return in_catalog[1] or "."
    return str(Path(each.seat.workspace, "." if "$" in folder else folder))
