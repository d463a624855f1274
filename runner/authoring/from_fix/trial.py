"""Running a draft cell's tests with and without the fix, just as its judge will run them."""

import shlex
import signal
import time
from dataclasses import dataclass, field, replace

import anyio
import anyio.lowlevel

from runner.authoring.from_fix.commands import reporting, with_installed_programs
from runner.authoring.from_fix.sorting import Results
from runner.cell.corpus import Corpus
from runner.cell.grammar.tests import Tests
from runner.cell.model import Cell
from runner.evidence.events import Observer, Remark
from runner.evidence.verdict import Mode
from runner.git.repository import Repository
from runner.judge.suite.reports import Result
from runner.judge.suite.running import Suite, SuiteRun
from runner.run.capture import tail_of
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.network.failures import lacks_network
from runner.run.plan import make_plan
from runner.run.request import Order, RunRequest
from runner.util.aio.interrupts import Interrupts
from runner.util.durations import LONGEST, format_duration
from runner.util.errors import UserError
from runner.util.text import plural, quoted
from runner.world.scratch import Scratch

LONGEST_SUITE = 3600.0

_LEAST_LIMIT = 120
_ROOM = 10
"""A judge may take this many times as long as the tests did, since a night's machine is busy."""


@dataclass
class FixTrial:
    """`folder` is where the user's commands run, below the workspace."""

    command: str
    folder: str
    patch: bytes
    repeats: int
    observer: Observer
    judge_command: str = ""
    limit: int = _LEAST_LIMIT
    before: list[Results] = field(default_factory=list)
    after: list[Results] = field(default_factory=list)
    hangs_before: bool = False
    output: str = ""
    """Of the first run with the fix."""
    made: set[str] = field(default_factory=set)
    """The files that the tests leave behind."""

    def run(self, cell: Cell, corpus: Corpus) -> None:
        """Fills in the rest, and leaves nothing behind but the setup's result."""
        holder = Scratch.create()
        try:
            request = RunRequest(cell=cell.name, mode=Mode.STAND_IN, timeout=LONGEST)
            plan = make_plan(Order.in_place(request, cell, corpus, holder.temporary))
            with Interrupts() as interrupts:
                receipt = execute(self._flow, plan, interrupts, self.observer)
        finally:
            holder.release()
        if interrupts.received:
            signal.raise_signal(interrupts.received)
            raise KeyboardInterrupt
        if len(self.before) < self.repeats and not self.hangs_before:
            raise UserError(receipt.detail)

    async def _flow(self, run: RunContext) -> None:
        await run.build_world()
        with run.faults.unless_aborted():
            await anyio.lowlevel.checkpoint()
            judge, tests = next(run.plan.cell.test_judges())
            workspace, shell = run.scratch.catalog / tests.workspace, run.judge_shell
            self.command = with_installed_programs(self.command, workspace / self.folder)
            self.judge_command = reporting(self.command, workspace / self.folder)
            suite = Suite(
                run.plan.cell,
                run.scratch.catalog,
                run.setups.installed,
                shell.workshop,
                lambda script, output: shell.run(script, judge.owner, output),
            )
            tests = replace(tests, command=in_folder(self.folder, self.judge_command))
            self.observer(Remark(f"running the tests: {self.judge_command}"))
            repository = Repository.at(workspace)
            repository.run("apply", "--whitespace=nowarn", given=self.patch)
            await self._with_the_fix(suite, tests)
            repository.run("apply", "--whitespace=nowarn", "--reverse", given=self.patch)
            await self._without_it(suite, tests)

    async def _with_the_fix(self, suite: Suite, tests: Tests) -> None:
        for _ in range(self.repeats):
            began = time.monotonic()
            if not (done := await self._once(suite, tests, "with the fix", LONGEST_SUITE)):
                raise UserError(
                    f"with the fix, the tests ran for over {format_duration(LONGEST_SUITE)}",
                    "give --test a part of the suite",
                )
            if not self.after:
                self.output = done.output
                _require_a_pass(done, tests.command)
            self.after.append(done.results)
            self.limit = max(self.limit, round(_ROOM * (time.monotonic() - began)))

    async def _without_it(self, suite: Suite, tests: Tests) -> None:
        while len(self.before) < self.repeats and not self.hangs_before:
            done = await self._once(suite, tests, "without it", self.limit)
            self.before.append(done.results if done else {})
            self.hangs_before = done is None

    async def _once(self, suite: Suite, tests: Tests, when: str, limit: float) -> SuiteRun | None:
        with anyio.move_on_after(limit):
            self.made.update((done := await suite.run(tests)).made)
            passed = sum(result is Result.PASSED for result in done.results.values())
            self.observer(Remark(f"{when}: {passed} of {plural(len(done.results), 'test')} pass"))
            return done
        return None


def in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote(f'./{folder}')} || exit; {command}" if folder else command


def last_lines(output: str) -> str:
    return "".join(f"\n{line}" for line in quoted(tail_of(output.encode(errors="replace"))))


def _require_a_pass(done: SuiteRun, command: str) -> None:
    if Result.PASSED in done.results.values():
        return
    if lacks_network(done.output):
        hint = "the tests have no network: install what they need with --setup"
    else:
        hint = (
            "the tests run in a fresh checkout, so install what they need with --setup; they must "
            "print TAP or `unittest -v`, or write JUnit XML to $TEST_REPORT"
        )
    what = "passes no test" if done.results else "reports no test"
    ending = f"and exits {done.exit_code}{last_lines(done.output)}"
    raise UserError(f"even with the fix, `{command}` {what}, {ending}", hint)
