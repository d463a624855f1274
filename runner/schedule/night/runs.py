"""Every run that this machine knows of, and the nights that they belong to."""

from collections.abc import Iterable

from runner.cell.corpus import Corpus
from runner.evidence.ledger.history import (
    Ledger,
    in_order,
    live_runs,
    read_ledger,
    stored_receipts,
)
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.verdict import Mode
from runner.schedule.night.state import StateFolder
from runner.util.errors import UserError
from runner.util.text import one_line, plural

_FROM_THE_END = {"last": 1, "previous": 2}
_MOST_NAMED = 5


def known_runs(corpus: Corpus, state: StateFolder, *, rehearsed: bool) -> Ledger:
    """The live runs or the rehearsals, never both, and no regrade."""
    if not rehearsed:
        ledger = read_ledger(corpus.evidence)
        return Ledger(live_runs(corpus, ledger, regrades=False), ledger.problems)
    folders = [*sorted(state.path.glob("archive/*/rehearsal")), state.path / "rehearsal"]
    ledgers = [read_ledger(folder / "evidence") for folder in folders]
    rows = {row.run_id: row for ledger in ledgers for row in ledger.rows}
    lone = [
        row_of(receipt)
        for receipt in stored_receipts(corpus.runs, besides=set(rows))
        if receipt.mode is not Mode.LIVE and not receipt.regrade_of
    ]
    problems = tuple(problem for ledger in ledgers for problem in ledger.problems)
    return Ledger(in_order([*rows.values(), *lone]), problems)


def nights(rows: Iterable[Row]) -> list[str]:
    """Their ids, oldest first. The rows must be oldest first too."""
    return [night for night in dict.fromkeys(row.night for row in rows) if night]


def night_named(rows: Iterable[Row], written: str) -> str:
    """The id of `last`, of `previous`, or of the one night whose id starts with `written`."""
    known = nights(rows)
    if not known:
        raise UserError(
            f"there is no night `{one_line(written)}`: none of these runs belongs to a night",
            "run `cellrun overnight --run`; for rehearsed nights, add --rehearse",
        )
    if back := _FROM_THE_END.get(written):
        if back > len(known):
            raise UserError(f"there is no previous night: {known[-1]} is the only one")
        return known[-back]
    if written in known:
        return written
    matches = [night for night in known if written and night.startswith(written)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(
            f"`{one_line(written)}` starts the ids of {plural(len(matches), 'night')}",
            f"give more of the id: {_latest(matches)}",
        )
    raise UserError(
        f"there is no night `{one_line(written)}`",
        f"give `last`, `previous` or an id: {_latest(known)}",
    )


def _latest(ids: list[str]) -> str:
    more = ", ..." if len(ids) > _MOST_NAMED else ""
    return ", ".join(reversed(ids[-_MOST_NAMED:])) + more
