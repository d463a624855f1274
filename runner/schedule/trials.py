"""The runs of one `eval`, and the evidence that the paid ones leave."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.load import judge_scripts
from runner.evidence.events import Event, Observer
from runner.evidence.folder import RunFolder, new_run_id
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import Receipt, read_receipt
from runner.evidence.verdict import ExitCode, Mode, Verdict
from runner.git.provenance import source_state
from runner.run.plan import Plan, make_plan
from runner.run.supervisor import run_cell
from runner.schedule.guards import Halt, halt_after, halt_for_signal
from runner.schedule.stop import hard_limit
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.locks import Lock, lock_file
from runner.util.text import one_line


@dataclass(frozen=True)
class Trials:
    receipts: tuple[Receipt, ...]
    halt: Halt | None
    """Why there are fewer than were asked for."""

    @property
    def verdict(self) -> Verdict:
        """PASS only if every trial that was asked for passed."""
        words = {ExitCode.PASS: Verdict.PASS, ExitCode.FAIL: Verdict.FAIL}
        return words.get(self.exit_code, Verdict.INVALID)

    @property
    def exit_code(self) -> ExitCode:
        codes = [receipt.exit_code for receipt in self.receipts]
        return max([*codes, self.halt.exit_code if self.halt else ExitCode.PASS])


def run_trials(
    plan: Plan,
    count: int,
    interrupts: Interrupts,
    observer: Observer,
    report: Callable[[Receipt], None],
) -> Trials:
    """The plan's budget is for all of them together."""
    receipts: list[Receipt] = []
    started, spent = time.monotonic(), 0.0
    for index in range(1, count + 1):
        if receipts and (halt := halt_for_signal(interrupts) or _halt(receipts, plan, spent)):
            return Trials(tuple(receipts), halt)
        if count > 1:
            fields = {"index": index, "total": count, "cell": plan.cell.name, "spent_usd": spent}
            observer(Event("night", time.monotonic() - started, fields | {"seconds_left": None}))
        try:
            receipt = _run(_next_plan(plan, spent) if receipts else plan, interrupts, observer)
        except UserError as error:
            if not receipts:
                raise
            return Trials(tuple(receipts), Halt(str(error), ExitCode.INVALID))
        receipts.append(receipt)
        spent += receipt.usage.api_equivalent_usd or 0
        report(receipt)
    return Trials(tuple(receipts), None)


def record_pending(corpus: Corpus) -> list[str]:
    """Record each paid `eval` that ended and has no evidence yet. Returns what was done."""
    notes = []
    for marker in sorted(_pending(corpus).glob("*")):
        if not (lock := lock_file(marker, wait=False)):
            continue
        try:
            if (run := RunFolder(corpus.runs / marker.name)).receipt.exists():
                Recorder(corpus).record(read_receipt(run.receipt), run)
                notes.append(f"recorded {run.run_id} in evidence/")
            marker.unlink(missing_ok=True)
        finally:
            lock.release()
    return notes


def _halt(receipts: list[Receipt], plan: Plan, spent: float) -> Halt | None:
    if limit := hard_limit(receipts[-1].provider_errors):
        return Halt(f"{limit.provider} reports a limit: {limit.message}", ExitCode.STOPPED)
    budget = plan.options.budget
    if budget is not None and spent + spent / len(receipts) > budget:
        return Halt("another trial is not expected to fit the budget", ExitCode.STOPPED)
    return halt_after(receipts)


def _next_plan(first: Plan, spent: float) -> Plan:
    budget = first.options.budget
    options = replace(first.options, budget=None if budget is None else budget - spent)
    plan = make_plan(first.cell, first.corpus, options)
    if replace(plan.digests, probes=first.digests.probes) != first.digests:
        raise UserError("the cell was edited between two trials")
    return plan


def _run(plan: Plan, interrupts: Interrupts, observer: Observer) -> Receipt:
    if not (plan.options.mode is Mode.LIVE and plan.logins):
        return run_cell(plan, interrupts, observer)

    def tell(text: str) -> None:
        observer(Event("note", 0, {"text": one_line(text)}))

    if not _is_committed(plan):
        tell("this run will not enter the ledger: it is not of a committed cell of a corpus")
        return run_cell(plan, interrupts, observer)
    run_id = new_run_id(plan.cell.name)
    marker = _pending(plan.corpus) / run_id
    marker.parent.mkdir(parents=True, exist_ok=True)
    lock = _mark(marker)
    try:
        return run_cell(plan, interrupts, observer, run_id)
    finally:
        lock.release()
        _record(plan.corpus, tell)


def _mark(marker: Path) -> Lock:
    """An unlocked marker is a run that has ended, so another start may remove ours until then."""
    while True:
        if lock := lock_file(marker):
            if not lock.is_on_deleted_path:
                return lock
            lock.release()


def _record(corpus: Corpus, tell: Callable[[str], None]) -> None:
    """The verdict is worth more than the bookkeeping, which the next start tries again."""
    from runner.evidence.ledger.catalog import catalog_path, write_catalog

    try:
        notes = record_pending(corpus)
        for note in notes:
            tell(note)
        if notes and catalog_path(corpus).exists():
            write_catalog(corpus)
    except (OSError, UserError) as error:
        tell(f"warning: the evidence is not up to date: {error}")


def _is_committed(plan: Plan) -> bool:
    cell = plan.cell
    if cell.name not in plan.corpus.names():
        return False
    if (plan.corpus.cells / cell.name).resolve() != cell.folder.resolve():
        return False
    used = [*(copy.source for copy in cell.copies), *(s.parent for s, _ in judge_scripts(cell))]
    shared = {folder for folder in used if not is_inside(folder, cell.folder)}
    return not any(source_state(folder)[1] for folder in (cell.folder, *shared))


def _pending(corpus: Corpus) -> Path:
    return corpus.runs / "pending"
