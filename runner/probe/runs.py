"""Starting the runs that a probing needs, in a folder that is removed afterwards."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.model import Cell
from runner.evidence.events import Event, Observer
from runner.evidence.folder import RunFolder, new_run_id
from runner.evidence.probe_result import ProbeState
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode, Mode
from runner.probe.price import total
from runner.run.lifecycle import Flow, Run, execute
from runner.run.options import Options, Variation
from runner.run.plan import Plan, make_plan
from runner.run.regrade import regrade, restore
from runner.run.rig import Rig
from runner.run.supervisor import run_cell
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.locks import lock_folder
from runner.world.store import copy_world

Progress = Callable[[str, ProbeState], None]

_WORKING = "working-"


@dataclass(frozen=True)
class Settings:
    only: tuple[str, ...] = ()
    """The probes to run beside the clean control. Empty for all."""
    keep: bool = False
    no_isolation: bool = False
    live_judges: bool = False
    trials: int = 1
    budget: float | None = None
    auto: bool = False
    most_mutants: int = 0
    seed: int = 0
    show_runs: bool = False


@dataclass(frozen=True)
class Played:
    receipt: Receipt
    folder: RunFolder


class StoppedError(Exception):
    """A signal or the budget has ended the probing."""

    def __init__(self, text: str, exit_code: int) -> None:
        super().__init__(text)
        self.exit_code = exit_code


class Runs:
    def __init__(
        self, corpus: Corpus, settings: Settings, interrupts: Interrupts, observer: Observer
    ) -> None:
        self.corpus = corpus
        self.settings = settings
        self.spent: float | None = 0.0
        """Dollars so far. None once a model without a price has answered."""
        self.stopped: StoppedError | None = None
        self.kept = corpus.runs.absolute() / "probes"
        self.folder = self.kept / f"{_WORKING}{os.urandom(5).hex()}"
        self.start = self.folder / "start"
        """A copy of the world as the team found it."""
        self._interrupts = interrupts
        self._observer = observer

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """The folder is locked while in use, so an unlocked one is a killed probing's."""
        try:
            self.kept.mkdir(parents=True, exist_ok=True)
            (self.kept / ".gitignore").write_text("*\n", encoding="utf-8")
            with lock_folder(self.kept):
                for other in self.kept.glob(f"{_WORKING}*"):
                    with (
                        contextlib.suppress(FileNotFoundError),
                        lock_folder(other, wait=False) as abandoned,
                    ):
                        if abandoned:
                            remove_tree(other)
                self.folder.mkdir()
                lock = lock_folder(self.folder, wait=True)
        except OSError as error:
            raise UserError(f"cannot write to {self.kept}: {error.strerror}") from error
        try:
            yield
        finally:
            remove_tree(self.folder)
            lock.release()

    def plan(self, cell: Cell, variation: Variation, *, live: bool) -> Plan:
        settings = self.settings
        left = settings.budget - (self.spent or 0) if live and settings.budget else None
        options = Options(
            mode=Mode.STAND_IN,
            keep=settings.keep,
            no_isolation=settings.no_isolation,
            budget=left,
            # A paid run is never thrown away.
            runs=self.kept if settings.keep or live else self.folder,
            variation=variation,
            live_judges=live,
        )
        return make_plan(cell, self.corpus, options)

    def play(self, plan: Plan, *, note_start: bool = False) -> Played:
        self._heed_interrupts()
        if plan.options.budget is not None and plan.options.budget <= 0:
            raise StoppedError("the budget is spent", ExitCode.STOPPED)
        folder = RunFolder(plan.runs / new_run_id(plan.cell.name))

        def observe(event: Event) -> None:
            if note_start and event.kind == "boot":
                remove_tree(self.start)
                copy_world(Path(folder.origin().catalog), self.start)
            elif event.kind == "payer" or self.settings.show_runs:
                self._observer(event)

        receipt = run_cell(plan, self._interrupts, observe, folder.run_id)
        if plan.options.live_judges:
            judging = (s for s in receipt.usage.seats if plan.mode_of(s.owner) is Mode.LIVE)
            self.spent = total([self.spent, *(each.api_equivalent_usd for each in judging)])
        if receipt.exit_code is ExitCode.STOPPED:
            raise StoppedError("the budget is spent", ExitCode.STOPPED)
        self._heed_interrupts()
        return Played(receipt, folder)

    def visit(self, plan: Plan, played: Played, look: Callable[[Rig], Awaitable[None]]) -> None:
        """Call `look` on a fresh copy of a run's world, at its old path."""

        async def flow(run: Run) -> None:
            restore(run.rig, played.folder, played.receipt)
            with run.rig.unless_aborted():
                await look(run.rig)

        root = Path(played.folder.origin().catalog).parent
        receipt = execute(flow, self._free(plan), self._interrupts, scratch_root=root)
        remove_tree(self.folder / receipt.run_id)
        self._heed_interrupts()
        if receipt.exit_code is ExitCode.INVALID:
            raise UserError(f"the world of a probe could not be examined: {receipt.detail}")

    def rejudge(self, plan: Plan, played: Played, change: Flow) -> Played:
        receipt = regrade(self._free(plan), played.folder, self._interrupts, prepare=change)
        self._heed_interrupts()
        return Played(receipt, RunFolder(self.folder / receipt.run_id))

    def discard(self, played: Played) -> None:
        if played.folder.path.parent == self.folder:
            remove_tree(played.folder.path)

    def keep(self, played: Played) -> str:
        return str(played.folder.path.rename(self.kept / played.folder.run_id))

    def _free(self, plan: Plan) -> Plan:
        options = replace(
            plan.options,
            keep=False,
            budget=None,
            runs=self.folder,
            live_judges=False,
            judges_only=True,
        )
        return make_plan(plan.cell, self.corpus, options)

    def _heed_interrupts(self) -> None:
        if number := self._interrupts.received:
            raise StoppedError(f"stopped by {number.name}", 128 + number)


def refresh(rig: Rig, played: Played) -> None:
    """Undo whatever was done to a restored world."""
    remove_tree(rig.catalog)
    copy_world(played.folder.world, rig.catalog)
