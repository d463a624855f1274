"""The runs that probing one cell asks of the scheduler. They all share one snapshot."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.cell.model import Cell
from runner.cell.probes import Gate, Probe
from runner.evidence.events import Observer, ScriptEnded, read_events
from runner.evidence.folder import RunFolder
from runner.evidence.probe_result import ProbeState
from runner.evidence.receipt import JudgeResult, Receipt
from runner.evidence.verdict import ExitCode, JudgeState, Mode, Reason
from runner.probe.states import TRIALS, Answer, JudgeReply
from runner.run.capture import KEPT_START
from runner.run.request import Order, ProbeVariation, Regrade, RunRequest, Workplace
from runner.schedule.capacity import Jobs
from runner.schedule.executor import WorkerLostError
from runner.schedule.scheduler import Scheduler
from runner.util.errors import UserError
from runner.util.files import read_regular, remove_tree
from runner.util.text import decode
from runner.world.snapshot import Snapshot

Progress = Callable[[str, ProbeState], None]
ABSTAINS = 77

_ANSWERS = {
    JudgeState.PASSED: Answer.PASSED,
    JudgeState.FAILED: Answer.FAILED,
    JudgeState.UNREACHED: Answer.UNREACHED,
    JudgeState.ERROR: Answer.BROKEN,
    JudgeState.NOT_RUN: Answer.NOT_RUN,
}


@dataclass(frozen=True)
class Settings:
    only: tuple[str, ...] = ()
    """The probes to run beside the clean control. Empty for all."""
    keep: bool = False
    no_isolation: bool = False
    live_judges: bool = False
    trials: int = TRIALS
    budget: float | None = None
    auto: bool = False
    max_mutants: int = 20
    seed: int = 0
    show_runs: bool = False
    jobs: Jobs = field(default_factory=Jobs)


@dataclass(frozen=True)
class Played:
    receipt: Receipt
    folder: RunFolder


class StoppedError(Exception):
    """A signal or the budget has ended the probing."""

    def __init__(self, text: str, exit_code: int) -> None:
        super().__init__(text)
        self.exit_code = exit_code


def probe_request(cell: Cell, settings: Settings) -> RunRequest:
    return RunRequest(
        cell=cell.name, variant=cell.variant, mode=Mode.STAND_IN, no_isolation=settings.no_isolation
    )


class CellRuns:
    def __init__(
        self,
        cell: Cell,
        settings: Settings,
        scheduler: Scheduler,
        snapshot: Snapshot,
        workplace: Workplace,
        slot: Callable[[], AbstractContextManager[Observer]],
    ) -> None:
        """`slot` waits until there is room for one more run, and gives that run's observer."""
        self._slot = slot
        self.settings, self.snapshot, self.budget = settings, snapshot, scheduler.budget
        self.folder = workplace.runs
        """It is removed afterwards."""
        self.kept = workplace.runs.parent
        self._cell, self._scheduler, self._workplace = cell, scheduler, workplace
        self._request = functools.partial(replace, probe_request(cell, settings))

    @property
    def spent(self) -> float | None:
        return self._scheduler.spent

    def play(self, variation: ProbeVariation, timeout: float | None, *, live: bool) -> Played:
        keep = self.settings.keep
        request = self._request(keep=keep, timeout=timeout, live_judges=live, variation=variation)
        # A paid run is never thrown away.
        return self._run(request, runs=self.kept if keep or live else self.folder)

    def rejudge(self, source: RunFolder, judges: Iterable[str]) -> Played:
        variation = ProbeVariation(judges=tuple(judges))
        request = self._request(regrade=Regrade(), variation=variation)
        return self._run(request, source=source.path)

    def examine(self, source: RunFolder, scripts: Sequence[Path]) -> list[int | None]:
        """The exit code of each script, in a copy of the world of its own. None if it timed out."""
        if not scripts:
            return []
        regrade = Regrade(scripts=tuple(map(self.snapshot.include, scripts)))
        played = self._run(self._request(regrade=regrade), source=source.path)
        codes = [each.exit for each in read_events(played.folder) if isinstance(each, ScriptEnded)]
        self.discard(played)
        if played.receipt.exit_code is ExitCode.INVALID:
            raise UserError(f"the world of a probe could not be examined: {played.receipt.detail}")
        return codes

    def discard(self, played: Played) -> None:
        if played.folder.path.parent == self.folder:
            remove_tree(played.folder.path)

    def keep(self, played: Played) -> str:
        return str(played.folder.path.rename(self.kept / played.folder.run_id))

    def _run(self, request: RunRequest, **places: Any) -> Played:
        workplace = replace(self._workplace, **places)
        order = Order(request, self.snapshot, workplace)
        try:
            with self._slot() as observer:
                self._heed_signals()
                if request.live_judges and self.budget.left == 0:
                    raise StoppedError("the budget is spent", ExitCode.STOPPED)
                share = self.budget.reserve(0.0) if request.live_judges else None
                receipt = self._scheduler.run(order, observer, share, counts=self._cell.is_judging)
        except WorkerLostError as error:
            raise StoppedError(str(error), ExitCode.INVALID) from error
        if receipt.exit_code is ExitCode.STOPPED:
            raise StoppedError("the budget is spent", ExitCode.STOPPED)
        self._heed_signals()
        return Played(receipt, RunFolder(workplace.runs / receipt.run_id))

    def _heed_signals(self) -> None:
        if halt := self._scheduler.signalled():
            raise StoppedError(halt.why, halt.exit_code)


def replies(probe: Probe, gates: Sequence[Gate], played: Played) -> dict[str, JudgeReply]:
    results = {result.id: result for result in played.receipt.judges}
    return {
        gate.id: JudgeReply(
            _answer(gate, result, played),
            "" if result.passed else "\n".join(filter(None, (result.detail, result.output_tail))),
            _fits(probe.caught_by.get(gate.id), result, played),
        )
        for gate in gates
        if (result := results.get(gate.id))
    }


def _answer(gate: Gate, result: JudgeResult, played: Played) -> Answer:
    answer = _ANSWERS[result.carried_state or result.state]
    if answer is Answer.FAILED and result.exit_code == ABSTAINS and not gate.is_step:
        return Answer.ABSTAINED
    if answer is Answer.BROKEN and played.receipt.reason is Reason.UNREADABLE_VERDICT:
        return Answer.MALFORMED if gate.needs_model else answer
    return answer


def _fits(signature: re.Pattern[str] | None, result: JudgeResult, played: Played) -> bool:
    if signature is None:
        return True
    if result.step:
        log = played.folder.world / "logs" / f"{result.step}.log"
    else:
        log = played.folder.judge_output / f"{result.id}.log"
    whole = decode(read_regular(log, KEPT_START)) if log.is_file() else ""
    return any(signature.search(text) for text in (result.detail, result.output_tail, whole))
