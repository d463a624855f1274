"""Running judges one after another, and keeping what each found."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from shutil import disk_usage
from typing import TYPE_CHECKING

from runner.bus.message import Message
from runner.cell.grammar.judges import Judge
from runner.cell.owner import Owner
from runner.evidence.events import JudgeEnded, JudgeStarted
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import Mode, Reason
from runner.judge.breakage import why_broken
from runner.judge.table import decide
from runner.run.capture import Capture
from runner.run.clock import LONG_PAUSE, RunClock
from runner.run.judging.shell import JudgeShell, NoSandboxError
from runner.run.log import RunLog
from runner.run.outcome import unrun_judge
from runner.run.plan import Plan
from runner.util.files import write_atomic

if TYPE_CHECKING:
    from runner.judge.evidence import Evidence

_LOW_DISK = 1 << 30
"""A judge may have freed what it wrote. With more room than this, only a test can have said so."""

Asker = Callable[[str, str, Callable[[Message], bool]], Awaitable[Message | None]]


class Judges:
    """The `JudgeContext` of each judge in turn."""

    judge: Judge
    _output: Capture
    _paused: float
    _unstarted: str | None

    def __init__(
        self,
        plan: Plan,
        folder: RunFolder,
        catalog: Path,
        shell: JudgeShell,
        log: RunLog,
        evidence: Evidence | None,
        asker: Asker | None,
        clock: RunClock,
    ) -> None:
        self._scan, self._clock = plan.scan, clock
        self._folders = (plan.cell.folder, plan.snapshot.origin(plan.cell.folder))
        self.cell, self.folder, self.catalog = plan.cell, folder, catalog
        scores = plan.request.regrade and plan.request.regrade.scores
        self.scores = plan.snapshot.root / scores if scores else None
        self.scripted = plan.mode_of(Owner.judge("")) is not Mode.LIVE
        self.workshop, self.installed, self.path = (
            shell.workshop,
            shell.setups.installed,
            shell.path,
        )
        self._shell, self._log, self._evidence, self._asker = shell, log, evidence, asker

    async def run(self, judge: Judge) -> tuple[JudgeResult, Reason | None]:
        """Its result, and why that says nothing of the team, if it does not."""
        redactor, started = self._log.redactor, time.monotonic()
        self._clock.now()
        self._paused, self._unstarted = self._clock.paused, None
        self._log.emit(JudgeStarted(judge.id, judge.name))
        with (self.folder.judge_output / f"{judge.id}.log").open("wb") as file:
            self.judge, self._output = judge, Capture(file.write, redactor)
            ruling = await decide(judge, self)
            self._output.finish()
        result = replace(
            unrun_judge(judge),
            state=ruling.state,
            detail=redactor.text(ruling.detail),
            exit_code=ruling.exit_code,
            output_tail=self._output.tail(),
            seconds=round(time.monotonic() - started, 3),
            critical_failures=tuple(map(redactor.text, ruling.critical_failures)),
            grade=ruling.grade,
        )
        self._log.emit(JudgeEnded(judge.id, judge.name, result.state, result.detail))
        return result, ruling.broken

    @property
    def evidence(self) -> Evidence:
        assert self._evidence is not None
        return self._evidence

    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        return self._clock.until(self._clock.now() + seconds)

    def why_broken(self, code: int) -> str | None:
        output, scripts = self._output.tail(), self._scan.judging(self.cell, self.judge.owner)
        machines = self._unstarted or (code and self._machine_trouble(output))
        return machines or why_broken(
            output, scripts, self._shell.path, self._folders, passed=code == 0
        )

    def _machine_trouble(self, output: str) -> str | None:
        self._clock.now()
        if (paused := self._clock.paused - self._paused) > LONG_PAUSE:
            return f"cellrun was paused for {paused:.0f}s while it ran"
        if "No space left on device" in output and disk_usage(self.catalog.parent).free < _LOW_DISK:
            return "the disk is full"
        return None

    def keep(self, suffix: str, text: str) -> Path:
        path = self.folder.judge_output / f"{self.judge.id}.{suffix}"
        write_atomic(path, self._log.redactor.text(text))
        return path

    def say(self, text: str) -> None:
        self._output.feed(f"{text.rstrip()}\n".encode(errors="replace"))

    async def shell(self, command: str, output: Callable[[bytes], None] | None = None) -> int:
        try:
            return await self._shell.run(command, self.judge.owner, output or self._output.feed)
        except NoSandboxError as error:
            self._unstarted = error.message
            self.say(error.message)
            return 1

    async def ask(
        self, seat: str, question: str, is_answer: Callable[[Message], bool]
    ) -> Message | None:
        return await self._asker(seat, question, is_answer) if self._asker else None
