"""Drafting a cell's rehearsal from a run that passed."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from runner.authoring.changes import Window, read_changes
from runner.authoring.folder import new_folder, set_aside, write_files
from runner.authoring.playbook import Playbook, TeamRecord, write_playbook
from runner.cell.digests import digests
from runner.cell.model import Cell
from runner.cell.scan import scan_cell
from runner.cell.variant import BASE
from runner.evidence.events import Booting, RunFinished, read_events
from runner.evidence.folder import RunFolder
from runner.evidence.messages import read_deliveries
from runner.evidence.receipt import Receipt, read_receipt
from runner.evidence.verdict import Verdict
from runner.util.errors import UserError


@dataclass(frozen=True)
class Draft:
    folder: Path
    seats: tuple[str, ...]
    counts: Mapping[str, int]
    """How many commits, messages and uncommitted files it replays."""
    gaps: tuple[str, ...]
    """What the run had and the draft has not."""
    stale: bool
    """The cell's world has changed since the run."""
    replaced: Path | None
    """Where the rehearsal that was there has been put."""


def draft_rehearsal(run: RunFolder, cell: Cell, *, replace: bool) -> Draft:
    receipt, target = _usable_receipt(run, cell), cell.folder / "rehearsal"
    if os.path.lexists(target) and not replace:
        raise UserError(f"{target} already exists", "add --force to replace it")
    book = write_playbook(_played(run, receipt, cell))
    if any(found.launch.one_shot for found in scan_cell(cell).launches):
        book.gaps.append("the answers to one-shot launches, which need rehearsal/one-shot.sh")
    with new_folder(target) as folder:
        _write(book, folder)
        replaced = set_aside(target) if os.path.lexists(target) else None
    return Draft(
        folder=target,
        seats=tuple(book.scripts),
        counts=+book.counts,
        gaps=tuple(book.gaps),
        stale=digests(cell).world != receipt.digests.world,
        replaced=replaced,
    )


def _usable_receipt(run: RunFolder, cell: Cell) -> Receipt:
    if not run.receipt.is_file():
        raise UserError(f"{run.run_id} has not finished", "wait for it, or name another run")
    receipt = read_receipt(run.receipt)
    absent = {seat.id for seat in cell.seats} - {seat.id for seat in receipt.seats}
    if receipt.variant != BASE and (absent or receipt.skipped_judges):
        raise UserError(
            f"the variant `{receipt.variant}` left seats or judges out of {run.run_id}, so its "
            "team would not pass the cell itself",
            "name a run of the whole cell",
        )
    if receipt.verdict is not Verdict.PASS:
        raise UserError(
            f"{run.run_id} ended in {receipt.verdict}, and a rehearsal is a team that passes",
            "name a run that passed",
        )
    if receipt.regrade_of:
        raise UserError(f"{run.run_id} only judged a world again", f"use {receipt.regrade_of}")
    played = [seat.id for seat in receipt.seats if seat.harness]
    if not played:
        raise UserError(f"{receipt.cell} has no model seat, so it needs no rehearsal")
    if missing := set(played).difference(seat.id for seat in cell.seats):
        raise UserError(f"{cell.name} has no seat `{min(missing)}`, which {run.run_id} had")
    if not run.world.is_dir():
        raise UserError(f"{run.run_id} has no stored world", "name another run")
    return receipt


def _played(run: RunFolder, receipt: Receipt, cell: Cell) -> TeamRecord:
    world, catalog = run.world.resolve(), run.origin().catalog
    try:
        deliveries, window = read_deliveries(run.messages), _window(run)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"the records in {run.path} are damaged: {error!r}") from error
    return TeamRecord(
        cell=cell,
        model_seats=[seat.id for seat in receipt.seats if seat.harness],
        deliveries=deliveries,
        archived={path.name for path in world.glob("*/archive/*.md")},
        changes=read_changes(world, catalog, window),
        catalog=catalog,
    )


def _window(run: RunFolder) -> Window:
    times = {type(event): event.at for event in read_events(run)}
    return Window(times[Booting], times[RunFinished])


def _write(book: Playbook, folder: Path) -> None:
    library = resources.files(__package__).joinpath("templates/replay.sh").read_bytes()
    opening = (
        '# Drafted from a run that passed. replay.sh explains each word.\n. "$REHEARSAL/replay.sh"'
    )
    scripts = {f"{seat}.sh": "\n".join([opening, *own, ""]) for seat, own in book.scripts.items()}
    write_files(folder, {"replay.sh": library, **scripts, **book.texts})
    for name, source in book.copies.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source, folder / name)
        (folder / name).chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
