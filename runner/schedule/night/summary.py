"""How a night stands, over all its resumes."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass

from runner.evidence.ledger.row import row_of
from runner.evidence.ledger.statistics import Rates, rates
from runner.evidence.verdict import ExitCode
from runner.schedule.journal import Attempt
from runner.schedule.night.agenda import Agenda
from runner.schedule.night.request import NightRequest
from runner.schedule.scheduler import Entry, Fate, Halt, Scheduler


@dataclass(frozen=True)
class Summary:
    request: NightRequest
    entries: tuple[Entry, ...]
    rates: Mapping[str, Rates]
    """By cell, over all of the night's like runs: a FAIL that was retried still counts."""
    spent: float | None
    halt: Halt | None
    started_at: float
    ended_at: float | None
    """None while the night goes on."""

    @property
    def exit_code(self) -> ExitCode:
        """The gravest: a signal, a guard, an INVALID, a FAIL."""
        codes = [entry.exit_code for entry in self.entries]
        return max([*codes, self.halt.exit_code if self.halt else ExitCode.PASS])


def summarise(
    agenda: Agenda,
    scheduler: Scheduler,
    halt: Halt | None,
    started_at: float,
    *,
    finished: bool,
) -> Summary:
    reached = {(entry.cell, entry.trial): entry for entry in scheduler.entries}
    by_cell: dict[str, list[Attempt]] = {}
    for attempt in scheduler.attempts:
        by_cell.setdefault(attempt.cell, []).append(attempt)
    every, found = [], {}
    for item in agenda.items:
        for trial in range(1, agenda.request.trials + 1):
            kept = item.standing.kept.get(trial)
            fate, note = (Fate.SKIPPED, "") if kept else (Fate.NOT_REACHED, "not reached")
            every.append(reached.get((item.name, trial), Entry(item.name, trial, fate, kept, note)))
        results = (item.wanted.result_of(each) for each in by_cell.get(item.name, ()))
        found[item.name] = rates([row_of(result) for result in results if result])
    return Summary(
        request=agenda.request,
        entries=tuple(every),
        rates=found,
        spent=scheduler.budget.spent,
        halt=halt,
        started_at=started_at,
        ended_at=time.time() if finished else None,
    )
