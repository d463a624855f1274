"""The lasting copy of a cell's world, which is built and set up once."""

from collections.abc import Callable
from pathlib import Path

from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.daemon.catalog import TEAM_LINK, CatalogTarget
from runner.daemon.cell.launching import install_supplies
from runner.daemon.cell.steps import end_leftovers, run_steps
from runner.util.errors import UserError
from runner.util.files import is_inside, keep_out_of_git, remove_tree, write_atomic
from runner.util.locks import lock_file
from runner.world.build import build_world

_UNFINISHED = "unfinished"
"""In the private folder, until the steps have passed. No seat has run in such a world."""
_BUILT_FROM = "world-digest"


def prepare_world(target: CatalogTarget, team: Path, say: Callable[[str], None]) -> None:
    """A world that is ready keeps the team's work. One whose steps did not pass is made anew."""
    root, private = target.root, target.private
    root.parent.mkdir(parents=True, exist_ok=True)
    with lock_file(root.with_name(f".{root.name}.lock")):
        is_ready = root.exists() and not (private / _UNFINISHED).exists()
        if cell := None if is_ready else load_cell(team):
            end_leftovers(target)
            _copy(target, cell)
        private.mkdir(mode=0o700, exist_ok=True)
        keep_out_of_git(private)
        install_supplies(target)
        if not (root / TEAM_LINK).is_symlink():
            (root / TEAM_LINK).symlink_to(team)
        if cell:
            write_atomic(private / _BUILT_FROM, digests(cell).world)
            run_steps(target, cell, say)
            _make_workspaces(target, cell)
            (private / _UNFINISHED).unlink()
        elif _is_outdated(private / _BUILT_FROM, team):
            say(
                "warning: the cell has changed since this copy was made and its steps ran; "
                "to start afresh, run `cellrun down` and delete the copy"
            )


def _is_outdated(record: Path, team: Path) -> bool:
    try:
        return record.read_text("utf-8") != digests(load_cell(team)).world
    except (FileNotFoundError, UserError):
        return False  # An older release made the copy, or only the cell's eval is broken.


def _copy(target: CatalogTarget, cell: Cell) -> None:
    """The world appears and goes by a rename, so that no crash leaves one that looks ready."""
    remove_tree(partial := target.root.with_name(f".{target.root.name}.partial"))
    if target.root.exists():
        remove_tree(target.root.rename(partial))
    partial.mkdir()
    build_world(cell, partial)
    (private := partial / target.private.name).mkdir(mode=0o700, exist_ok=True)
    (private / _UNFINISHED).touch()
    partial.rename(target.root)


def _make_workspaces(target: CatalogTarget, cell: Cell) -> None:
    """Git keeps no empty folder, so a fixture cannot hold an empty workspace."""
    for seat in (each for each in cell.seats if not each.eval_only):
        if not is_inside(folder := target.root / seat.workspace, target.root):
            raise UserError(f"a link leads the workspace of {seat.id} out of {target.root}")
        folder.mkdir(parents=True, exist_ok=True)
