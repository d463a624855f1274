"""Running a night: recover what the last one left, then one run after another."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from runner.cell.profile import Broken, profile_cell
from runner.evidence.events import Event, Observer
from runner.evidence.ledger.catalog import FILE as CATALOG
from runner.evidence.ledger.catalog import write_catalog
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode
from runner.run.plan import Plan, make_plan
from runner.run.supervisor import run_cell
from runner.schedule import stop
from runner.schedule.budget import fits, spent
from runner.schedule.guards import Halt, halt_after, halt_for_signal, stop_for
from runner.schedule.journal import Attempt
from runner.schedule.night.agenda import Agenda, Item
from runner.schedule.night.request import NightRequest
from runner.schedule.night.summary import Entry, Fate, Summary, summarise, write_summary
from runner.schedule.trials import record_pending
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import dollars, one_line

Tell = Callable[[str], None]

_SHARE_FOR_PROGRESS = 0.02


def recover(request: NightRequest, tell: Tell) -> list[Attempt]:
    """Finish whatever a killed night left half done. The state folder must be locked."""
    journal = request.journal
    repairs = journal.recorder.repair()
    if not request.rehearsed:
        repairs += record_pending(request.corpus)
        for leftover in request.corpus.root.glob(f".{CATALOG}.tmp-*"):
            leftover.unlink(missing_ok=True)
    attempts = []
    for attempt in journal.read():
        if not attempt.settled:
            found = "recovered the result of" if attempt.receipt else "found no result of"
            repairs.append(f"{found} {attempt.run_id}, whose night was killed")
        elif attempt.regrade:
            journal.write(attempt)
        attempts.append(attempt if attempt.settled else _settle(request, attempt))
    for repair in repairs:
        tell(one_line(repair))
    if repairs:
        _refresh_catalog(request, tell)
    return attempts


def clear_the_way(request: NightRequest, tell: Tell) -> None:
    """What `--acknowledge-usage-stop` and `--fresh` ask for, once nothing can refuse the night."""
    state = request.state
    if request.acknowledge and (found := stop.read_stop(state.path)):
        tell(f"acknowledged {found}; archived in {state.archive(state.path / stop.FILE)}")
    if request.fresh and (folder := state.archive(request.journal.folder)):
        tell(f"archived the earlier results and spend in {folder}")


class Night:
    def __init__(self, agenda: Agenda, interrupts: Interrupts, observer: Observer) -> None:
        self._agenda = agenda
        self._request = agenda.request
        self._interrupts = interrupts
        self._observer = observer
        self._attempts = list(agenda.attempts)
        self._spent = agenda.spent
        self._entries: list[Entry] = []
        self._outcomes: list[Receipt | None] = []
        self._started_at = time.time()
        self._progress_due = 0.0

    def run(self) -> Summary:
        queue, halt = self._agenda.queue, None
        for item in self._agenda.items:
            verb = "will run" if item.standing.due else "is skipped"
            self._tell(f"{item.name} {verb}: {item.standing.why}")
        try:
            for index, (item, trial) in enumerate(queue):
                if halt := self._halt():
                    break
                self._write_progress()
                if fits(item.estimate, self._left):
                    self._announce(index, queue)
                    self._attempt(item, trial)
                else:
                    self._entries.append(self._over_budget(item, trial))
            halt = halt or self._halt()
        except (OSError, UserError) as error:
            halt = Halt(f"the night's records cannot be kept: {error}", ExitCode.INVALID)
        _refresh_catalog(self._request, self._tell)
        summary = self._summary(halt, finished=True)
        try:
            write_summary(self._request.state, summary)
        except OSError as error:
            self._tell(f"warning: the summary could not be written: {error}")
        return summary

    def _write_progress(self) -> None:
        """It grows with the night, so a long night of quick cells writes it less often."""
        if (started := time.monotonic()) >= self._progress_due:
            write_summary(self._request.state, self._summary(None, finished=False))
            self._progress_due = started + (time.monotonic() - started) / _SHARE_FOR_PROGRESS

    @property
    def _left(self) -> float | None:
        budget = self._request.budget
        if budget is None:
            return None
        return 0.0 if self._spent is None else max(0.0, budget - self._spent)

    def _halt(self) -> Halt | None:
        found = stop.read_stop(self._request.state.path)
        return (
            halt_for_signal(self._interrupts)
            or (Halt(stop.explain(found), ExitCode.STOPPED) if found else None)
            or halt_after(self._outcomes, fail_fast=self._request.fail_fast)
        )

    def _attempt(self, item: Item, trial: int) -> None:
        journal = self._request.journal
        number = self._attempts[-1].number + 1 if self._attempts else 1
        attempt = journal.begin(number, item.name, trial)
        try:
            receipt = run_cell(self._plan(item), self._interrupts, self._observer, attempt.run_id)
        except UserError as error:
            journal.forget(attempt)
            self._outcomes.append(None)
            self._tell(one_line(f"{item.name} could not start: {error}"))
            self._entries.append(Entry(item.name, trial, Fate.REFUSED, note=str(error)))
            return
        self._outcomes.append(receipt)
        self._entries.append(Entry(item.name, trial, Fate.RAN, receipt))
        self._attempts.append(attempt := replace(attempt, receipt=receipt))
        cost = spent([attempt], self._agenda.prices)
        self._spent = None if cost is None or self._spent is None else self._spent + cost
        _settle(self._request, attempt)
        self._tell(f"{item.name}: {receipt.verdict}")

    def _plan(self, item: Item) -> Plan:
        """Hours may have passed since the preflight, which vouched only for what it saw."""
        request = self._request
        now = profile_cell(request.corpus, item.name)
        if isinstance(now, Broken):
            raise now.error
        plan = make_plan(now.cell, request.corpus, request.options(self._left))
        seen = item.wanted
        if (plan.digests.world, plan.digests.judges, plan.task_variant) != (
            seen.digests.world,
            seen.digests.judges,
            seen.task_variant,
        ):
            raise UserError("it was edited after the preflight", "resume the night to run it")
        return plan

    def _over_budget(self, item: Item, trial: int) -> Entry:
        expected = dollars(item.estimate.usd.expected if item.estimate.usd else None)
        note = f"it is expected to cost {expected}, and the budget has {dollars(self._left)} left"
        return Entry(item.name, trial, Fate.OVER_BUDGET, note=note)

    def _announce(self, index: int, queue: list[tuple[Item, int]]) -> None:
        ahead = sum(item.estimate.seconds.expected for item, _ in queue[index:])
        fields = {
            "index": index + 1,
            "total": len(queue),
            "cell": queue[index][0].name,
            "seconds_left": None if self._request.rehearsed else ahead,
            "spent_usd": self._spent,
        }
        self._observer(Event("night", time.time() - self._started_at, fields))

    def _tell(self, text: str) -> None:
        self._observer(Event("note", time.time() - self._started_at, {"text": text}))

    def _summary(self, halt: Halt | None, *, finished: bool) -> Summary:
        return summarise(
            self._agenda, self._entries, self._attempts, halt, self._started_at, finished=finished
        )


def _settle(request: NightRequest, attempt: Attempt) -> Attempt:
    """Each step can be repeated, and the last one says that none need be."""
    journal = request.journal
    if found := stop_for(attempt, rehearsed=request.rehearsed, allow_banner=request.allow_banner):
        stop.write_stop(request.state.path, found)
    if attempt.receipt:
        journal.recorder.record(attempt.receipt, journal.run_folder(attempt))
    journal.write(settled := replace(attempt, settled=True))
    return settled


def _refresh_catalog(request: NightRequest, tell: Tell) -> None:
    try:
        if not request.rehearsed:
            write_catalog(request.corpus)
    except (OSError, UserError) as error:
        tell(one_line(f"warning: {CATALOG} could not be refreshed: {error}"))
