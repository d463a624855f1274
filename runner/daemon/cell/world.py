"""The lasting copy of a cell's world, which is built and set up once."""

from collections.abc import Callable
from pathlib import Path

from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.daemon.catalog import CatalogTarget
from runner.daemon.cell.launching import install_supplies
from runner.daemon.cell.steps import end_leftovers, run_steps
from runner.util.errors import UserError
from runner.util.files import is_inside, keep_out_of_git, remove_tree
from runner.util.locks import lock_file
from runner.world.build import build_world

_UNFINISHED = "unfinished"
"""In the private folder, until the steps have passed. No seat has run in such a world."""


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
        if cell:
            run_steps(target, cell, say)
            _make_workspaces(target, cell)
            (private / _UNFINISHED).unlink()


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
