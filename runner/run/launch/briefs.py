"""What a launch is given beyond its workspace: a persona, hooks, and all that a swap carries."""

import os
from dataclasses import replace
from pathlib import Path

from runner.cell.model import Seat
from runner.cell.persona import joined, supplied_text
from runner.cell.relaunch import CannotCarryError
from runner.harness.base import Launch
from runner.harness.intent import Brief
from runner.util.files import is_inside
from runner.world.scratch import Scratch


class Briefs:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._team_has_started = False

    def require_carried(self, seat: Seat, written: Launch, launch: Launch) -> None:
        """Call this for each seat before any of them starts, since a refusal is free until then."""
        self._carried(written, launch, self._scratch.catalog / seat.workspace)

    def brief(self, seat: Seat | None, written: Launch, launch: Launch, cwd: Path) -> Brief:
        """`seat` is the one whose terminal shows this launch, if any."""
        self._team_has_started |= seat is not None
        brief = self._carried(written, launch, cwd)
        if seat is None:
            return brief
        events = launch.cli.contract.events if seat.is_short else brief.bus_events
        told = joined([brief.instructions, supplied_text(seat)])
        return replace(brief, instructions=told, bus_events=events)

    def require_empty_home(self, seat: Seat, written: Launch, launch: Launch) -> None:
        """A seat's command may have put skills or settings where only its own CLI would look."""
        source, target = written.cli, launch.cli
        folder = self._scratch.homes / seat.id / source.config_name
        if source.name != target.name and os.path.isdir(folder) and (names := os.listdir(folder)):
            raise CannotCarryError(
                f"~/{source.config_name}/{min(names)} cannot be carried from {source.label} to "
                f"{target.label}"
            )

    def _carried(self, written: Launch, launch: Launch, cwd: Path) -> Brief:
        """What a team adds to its workspace as it works is carried if it can be, and no fault."""
        source, target = written.cli, launch.cli
        if source.name == target.name:
            return Brief()
        from runner.world.briefing import read_briefing
        from runner.world.handover import Handover

        top = self._scratch.catalog if is_inside(cwd, self._scratch.catalog) else cwd
        workspace = os.path.relpath(cwd.resolve(), top.resolve())
        found, native = (read_briefing(top, workspace, it.contract) for it in (source, target))
        handover = Handover(source, found, target, native, cwd)
        if handover.problem and not self._team_has_started:
            raise CannotCarryError(handover.problem)
        told = joined([handover.brief.instructions, source.read_intent(written).instructions])
        return replace(handover.brief, instructions=told)
