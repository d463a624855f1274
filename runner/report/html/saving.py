"""Writing a page, and the pages of the runs that it links to."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from runner.cell.corpus import Corpus
from runner.evidence.folder import run_folders
from runner.evidence.ledger.row import Row
from runner.report.html.run_page import run_page
from runner.schedule.night.state import StateFolder
from runner.util.errors import UserError
from runner.util.files import is_inside, write_atomic
from runner.util.text import one_line

PAGE = "report.html"


def write_page(target: Path, page: str, flag: str = "-o") -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(target, page)
    except OSError as error:
        hint = f"choose another place with {flag}"
        raise UserError(f"cannot write {target}: {error.strerror}", hint) from error


def link_runs(
    corpus: Corpus,
    state: StateFolder,
    rows: Iterable[Row],
    start: Path,
    note: Callable[[str], None],
) -> dict[str, str]:
    """By run id, the address from `start` of its page, or of its receipt if its folder is gone."""
    wanted = {row.run_id: row for row in rows}
    rehearsals = [state.path / "rehearsal", *sorted(state.path.glob("archive/*/rehearsal"))]
    targets = {}
    for folder in (corpus.runs, *(each / "runs" for each in rehearsals)):
        for run in run_folders(folder):
            if run.run_id not in wanted:
                continue
            try:
                write_page(run.path / PAGE, run_page(run))
            except UserError as error:
                note(f"note: {run.run_id} gets no page: {one_line(error.message)}")
            else:
                targets[run.run_id] = run.path / PAGE
    for run_id in wanted.keys() - targets.keys():
        receipt = corpus.root / wanted[run_id].receipt
        if (
            receipt.suffix == ".json"
            and os.path.isfile(receipt)
            and is_inside(receipt, corpus.evidence)
        ):
            targets[run_id] = receipt
    return {
        run_id: quote(os.fsencode(os.path.relpath(target.resolve(), start.resolve())))
        for run_id, target in targets.items()
    }
