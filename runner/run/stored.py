"""From a stored run and today's corpus to the order that judges it again."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.grammar.judges import Ask, Judge
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import Receipt
from runner.run.regrade import judged_receipt
from runner.run.request import Order, Regrade, RunRequest, Workplace
from runner.sandbox.confine import Isolation
from runner.util.errors import UserError, suggestion
from runner.world.snapshot import take_snapshot


@contextlib.contextmanager
def regrade_order(
    source: RunFolder,
    cell: Cell,
    corpus: Corpus,
    asked: Regrade,
    *,
    budget: float | None,
    no_isolation: bool,
) -> Iterator[Order]:
    """The scores of `asked` are the user's own path. The run keeps its mode and its isolation."""
    earlier = judged_receipt(source)
    with take_snapshot(cell, corpus) as snapshot:
        request = RunRequest(
            cell=cell.name,
            mode=earlier.mode,
            no_isolation=no_isolation or earlier.isolation is Isolation.NONE,
            budget=budget,
            regrade=replace(asked, scores=asked.scores and snapshot.include(asked.scores)),
        )
        folder = source.path.absolute()
        yield Order(request, snapshot, Workplace(corpus.root, folder.parent, source=folder))


def cell_today(source: RunFolder, earlier: Receipt, here: Corpus) -> tuple[Cell, Corpus]:
    """A corpus that was moved or copied with its runs uses its own cell, not the old one."""
    path = Path(source.origin().cell_file)
    name = path.parent.name
    was_in_a_corpus = path.parent.parent.name == "cells"
    moved = was_in_a_corpus and not source.path.is_relative_to(path.parents[2])
    if moved and source.path.is_relative_to(here.root) and name in here.names():
        path = here.cell_file(name)
    if not path.is_file():
        raise UserError(f"the cell of {source.run_id} is gone: there is no {path}")
    cell = replace(load_cell(path), name=earlier.cell)
    return cell, Corpus.around(path.parent) or Corpus(path.parent)


def judge_named(cell: Cell, written: str) -> Judge:
    """By its name, its id, or a part of its name that no other judge's has."""
    exact = [judge for judge in cell.judges if written in (judge.name, judge.id)]
    found = exact or [judge for judge in cell.judges if written.lower() in judge.name.lower()]
    if len(found) != 1:
        ids = [judge.id for judge in found or cell.judges]
        problem = f"{len(found)} judges that match" if found else "no judge"
        hint = f"choose one of: {', '.join(ids)}" if found else suggestion(written, ids)
        raise UserError(f"{cell.name} has {problem} `{written}`", hint)
    if isinstance(found[0].check, Ask):
        raise UserError(f"the judge `{found[0].name}` needs a live seat, so it cannot be run again")
    return found[0]
