"""Where a night stands."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner.evidence.ledger.row import Row, row_of
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode
from runner.schedule.arms import exit_code
from runner.schedule.journal import Attempt, Entry, Fate
from runner.schedule.night.agenda import Agenda, Item
from runner.schedule.night.request import NightRequest
from runner.schedule.scheduler import Halt, Scheduler


@dataclass(frozen=True)
class Summary:
    request: NightRequest
    night: str
    entries: tuple[Entry, ...]
    rows: Mapping[str, Mapping[str, Sequence[Row]]]
    """By variant and cell, all of the night's like runs: a FAIL that was retried still counts."""
    spent: float | None
    started_at: float
    seconds: float
    ended_at: float | None = None
    """None while the night goes on."""
    halt: Halt | None = None
    waiting: str | None = None
    earlier: Sequence[Row] = ()
    """The runs of other nights, once this one has ended."""

    @property
    def by_arm(self) -> dict[str, list[Row]]:
        return {
            variant: [row for rows in cells.values() for row in rows]
            for variant, cells in self.rows.items()
        }

    @property
    def exit_code(self) -> ExitCode:
        codes = [entry.exit_code for entry in self.entries]
        code = exit_code(codes, self.by_arm.values(), self.request.min_pass_rate)
        return max(code, self.halt.exit_code if self.halt else code)


class Summariser:
    """The night begins when one is made."""

    def __init__(self, agenda: Agenda, scheduler: Scheduler) -> None:
        self._agenda, self._scheduler = agenda, scheduler
        self._started_at, self._started = time.time(), time.monotonic()

    def summary(self, entries: Iterable[Entry]) -> Summary:
        agenda, request = self._agenda, self._agenda.request
        reached = {(entry.label, entry.trial): entry for entry in entries}
        every = []
        rows: dict[str, dict[str, list[Row]]] = {name: {} for name in request.variants}
        for item, receipts in self.results():
            for trial in range(1, request.trials + 1):
                kept = item.standing.kept.get(trial)
                fate, note = (Fate.SKIPPED, "") if kept else (Fate.NOT_REACHED, "not reached")
                otherwise = Entry(item.name, trial, fate, kept, note, item.variant)
                every.append(reached.get((item.label, trial), otherwise))
            rows[item.variant][item.name] = [row_of(receipt) for receipt in receipts]
        return Summary(
            request=request,
            night=agenda.night,
            entries=tuple(every),
            rows=rows,
            spent=self._scheduler.budget.spent,
            started_at=self._started_at,
            seconds=time.monotonic() - self._started,
        )

    def results(self) -> Iterator[tuple[Item, list[Receipt]]]:
        """Those that still stand for each cell and arm, from all of the night's resumes."""
        attempts: dict[tuple[str, str], list[Attempt]] = {}
        for attempt in list(self._scheduler.attempts):
            attempts.setdefault((attempt.cell, attempt.variant), []).append(attempt)
        for item in self._agenda.items:
            own = attempts.get((item.name, item.variant), ())
            yield item, list(filter(None, map(item.wanted.result_of, own)))
