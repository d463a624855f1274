"""One `cellrun probe`: its cells, under one budget."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.load import load_cell
from runner.cell.model import Cell
from runner.cell.owner import Owner
from runner.cell.policy import read_policy
from runner.cell.variant import BASE
from runner.cell.varying import MisfitError, vary
from runner.evidence.events import Event, Observer, Payer, Remark
from runner.evidence.probe_result import Charge, ProbeReport, store
from runner.evidence.verdict import Mode
from runner.harness.table import launch_usd
from runner.probe import ladder
from runner.probe.orders import CellRuns, Settings, StoppedError, probe_request
from runner.probe.probing import Probing
from runner.provider.prices import Prices
from runner.run.canonical.foresight import foresee
from runner.run.request import Order, Workplace
from runner.schedule.budget import Budget
from runner.schedule.capacity import Capacity, Needs
from runner.schedule.estimate import GRADING
from runner.schedule.executor import Workers
from runner.schedule.journal import temporary_journal
from runner.schedule.scheduler import Scheduler
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.world.snapshot import take_snapshot


@dataclass(frozen=True)
class _Shared:
    """What the cells of a session have in common."""

    budget: Budget
    workers: Workers
    interrupts: Interrupts
    capacity: Capacity


class ProbeSession:
    """Making one starts no seat. `file` is the one cell to probe, or None for the whole corpus."""

    def __init__(
        self,
        corpus: Corpus,
        file: Path | None,
        settings: Settings,
        variants: Sequence[str] = (BASE,),
    ) -> None:
        self.stopped: StoppedError | None = None
        self._corpus, self._settings, self._alone = corpus, settings, file is not None
        if not (file or corpus.names()):
            raise UserError(f"{corpus.cells} has no cells", "write one with `cellrun new NAME`")
        self._policy = read_policy(corpus.policy_file)
        self._prices = Prices(self._policy.prices)
        names = [file.stem] if file else corpus.names()
        prepared = (self._prepare(name, file, each) for name in names for each in variants)
        self._queue = [each for each in prepared if each]
        if not self._queue:
            raise UserError(f"no cell of the corpus fits {', '.join(variants)}")

    def bill(self) -> list[Charge]:
        probings = (each for each in self._queue if isinstance(each, Probing))
        return [c for each in probings for c in charges(each, self._settings.trials, self._prices)]

    def run(
        self, interrupts: Interrupts, observer: Observer, on_report: Callable[[ProbeReport], None]
    ) -> list[ProbeReport]:
        budget, reports = Budget(self._settings.budget, self._prices), []
        speaking = threading.Lock()

        def say(event: Event) -> None:
            with speaking:
                observer(event)

        def probe(each: Probing | ProbeReport) -> ProbeReport | None:
            if self.stopped:
                return None
            if isinstance(each, ProbeReport):
                return each
            return self._probe(each, _Shared(budget, workers, interrupts, capacity), say)

        jobs = self._settings.jobs
        capacity = Capacity(jobs, lambda text: say(Remark(text)))
        with Workers(interrupts) as workers, ThreadPoolExecutor(jobs.count) as threads:
            # With one job, a cell's report comes before anything of the next cell.
            for report in filter(
                None, (threads.map if jobs.count > 1 else map)(probe, self._queue)
            ):
                reports.append(report)
                on_report(report)
        return reports

    def _prepare(self, name: str, file: Path | None, variant: str) -> Probing | ProbeReport | None:
        """None in a corpus, for a cell that the variant is not for."""
        try:
            cell = self._load(file or self._corpus.cell_file(name), variant)
            return Probing(cell, self._corpus, self._settings, datetime.now(UTC).date())
        except UserError as error:
            is_left_out = isinstance(error, MisfitError) and not self._alone
            return None if is_left_out else self._refusal(name, variant, error)

    def _load(self, file: Path, variant: str) -> Cell:
        """Which judges need a model depends on the team, which a cell's steps may declare."""
        cell = vary(load_cell(file), self._policy, variant)
        if not cell.team_is_open:
            return cell
        built = foresee(Order.in_place(probe_request(cell, self._settings), cell, self._corpus))
        return vary(load_cell(file, built=built), self._policy, variant)

    def _probe(self, probing: Probing, shared: _Shared, observer: Observer) -> ProbeReport:
        @contextlib.contextmanager
        def slot() -> Iterator[Observer]:
            def from_run(event: Event) -> None:
                if isinstance(event, Payer) or self._settings.show_runs:
                    observer(replace(event, job=id(taken)))

            with shared.capacity.slot(needs) as taken:
                yield from_run

        def progress(name: str, state: str) -> None:
            observer(Remark(f"{cell.label}: {name}: {state}"))

        cell, corpus = probing.cell, self._corpus
        judging = (
            it.launch
            for it in probing.scan.launches
            if cell.is_judging(it.script.owner or Owner(""))
        )
        needs = Needs.of(
            cell, judging if self._settings.live_judges else (), self._policy, Mode.LIVE
        )
        kept = corpus.runs.absolute() / "probes"
        try:
            with temporary_journal(kept, kept) as journal, take_snapshot(cell, corpus) as snapshot:
                scheduler = Scheduler(journal, shared.budget, shared.workers, shared.interrupts)
                workplace = Workplace(corpus.root, journal.folder or kept)
                report = probing.run(
                    CellRuns(cell, self._settings, scheduler, snapshot, workplace, slot), progress
                )
        except UserError as error:
            return self._refusal(cell.name, cell.variant, error)
        self.stopped = self.stopped or probing.stopped
        if report.complete and not cell.varied and cell.folder.parent == corpus.cells:
            try:
                # Without its mutants, so that what is stored does not depend on a flag.
                store(corpus, probing.report())
            except OSError as error:
                observer(Remark(f"warning: the result could not be stored: {error}"))
        return report

    def _refusal(self, name: str, variant: str, error: UserError) -> ProbeReport:
        """In a corpus, a cell that cannot be probed is reported, and does not stop the others."""
        if self._alone:
            raise error
        return replace(ladder.refusal(name, error), variant=variant)


def charges(probing: Probing, trials: int, prices: Prices) -> Iterator[Charge]:
    for judge in probing.cell.judges:
        verdicts = trials * sum(judge.id in probing.pays_for(probe) for probe in probing.probes)
        launches = (each for each in probing.scan.launches if each.script.owner == judge.launcher)
        for launch in (each.launch for each in launches if verdicts):
            one = launch_usd(launch, GRADING, prices)
            usd = None if one is None else round(one * verdicts, 6)
            yield Charge(probing.cell.label, judge.name, launch.model, verdicts, usd)
