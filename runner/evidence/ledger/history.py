"""Reading `evidence/run-history.tsv`, and the paid runs that it does not hold."""

import contextlib
import gc
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.evidence.folder import run_folders
from runner.evidence.ledger.row import COLUMNS, Row, parse_row, row_of
from runner.evidence.ledger.tsv import Table
from runner.evidence.receipt import Receipt, read_receipt
from runner.evidence.verdict import Mode
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError

FILE = "run-history.tsv"


@dataclass(frozen=True)
class Ledger:
    rows: tuple[Row, ...]
    """Oldest first."""
    problems: tuple[SourceError, ...]
    """One for each line that is not among the rows."""


def read_ledger(evidence: Path) -> Ledger:
    """`evidence` is the folder. A missing ledger is an empty one, and a bad one never raises."""
    table = Table(evidence / FILE, COLUMNS)
    rows = []
    lines: dict[str, int] = {}
    with _no_collecting():
        for number, fields in table.records():
            try:
                if (first := lines.setdefault(fields[0], number)) != number:
                    raise UserError(f"line {first} has this run too", "remove one of them")
                rows.append(parse_row(fields))
            except UserError as error:
                table.problems.append(Place(table.path, number).error(error.message, error.hint))
    return Ledger(in_order(rows), tuple(table.problems))


@contextlib.contextmanager
def _no_collecting() -> Iterator[None]:
    """Rows form no cycles, and the collector would look through them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def group_by_cell(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.cell, []).append(row)
    return grouped


def latest_accepted(rows: Iterable[Row]) -> Row | None:
    return next((row for row in reversed(list(rows)) if row.is_accepted), None)


def live_runs(corpus: Corpus, ledger: Ledger, *, regrades: bool = True) -> tuple[Row, ...]:
    """The ledger's rows and this machine's other live runs, which count in spend and estimates."""
    others = (
        row_of(receipt)
        for receipt in stored_receipts(corpus.runs, besides={row.run_id for row in ledger.rows})
        if receipt.mode is Mode.LIVE and (regrades or not receipt.regrade_of)
    )
    return in_order([*ledger.rows, *others])


def stored_receipts(runs: Path, *, besides: set[str]) -> Iterator[Receipt]:
    """Those that can be read, oldest first."""
    for folder in run_folders(runs):
        if folder.run_id not in besides:
            try:
                yield read_receipt(folder.receipt)
            except UserError:
                continue


def in_order(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=operator.attrgetter("completed_at")))
