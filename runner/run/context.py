"""A run's parts, wired together. Only flows see this: each part is given just what it uses."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio.lowlevel

from runner.cell.grammar.judges import Ask, Judge
from runner.evidence.events import Observer
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import Mode, Reason
from runner.harness.scripted_transcript import TRACE
from runner.provider.prices import Prices
from runner.rehearsal.player import trace_file
from runner.run.guards import Guards
from runner.run.heldout import team_sandbox
from runner.run.judging.judges import Asker, Judges
from runner.run.judging.shell import JudgeShell
from runner.run.launch.accounts import Accounts
from runner.run.launch.broker import LaunchBroker
from runner.run.launch.logins import Logins
from runner.run.launch.readiness import Readiness
from runner.run.launch.servers import Servers
from runner.run.log import Faults, RunLog
from runner.run.outcome import Outcome
from runner.run.patience import Patience
from runner.run.plan import Plan
from runner.run.steps import Steps
from runner.sandbox.confine import loopback_only
from runner.sandbox.jobs import Reaper
from runner.util.errors import UserError
from runner.util.files import read_regular, write_atomic
from runner.world.environment import Environment
from runner.world.scratch import Scratch
from runner.world.store import copy_world

if TYPE_CHECKING:
    from runner.judge.evidence import Evidence
    from runner.run.team.team import Team

_LARGEST_TRACE = 64 << 20


class RunContext:
    def __init__(
        self,
        plan: Plan,
        logins: Logins,
        folder: RunFolder,
        scratch: Scratch,
        observer: Observer | None,
    ) -> None:
        self.plan, self.logins, self.folder, self.scratch = plan, logins, folder, scratch
        self.outcome = outcome = Outcome()
        self.environment = environment = Environment(scratch, os.environ, plan.policy.pass_env)
        logins.redactor.add(environment.secrets)
        if plan.rehearsal:
            environment.common["REHEARSAL"] = str(scratch.rehearsal)
        if offline := plan.request.mode is Mode.REAL_CLI and not plan.paid:
            environment.close_the_network()
        self.log = log = RunLog(folder.events, logins.redactor, observer)
        self.faults = faults = Faults(log)
        planned = {found.launch.model or "" for found in plan.scan.launches}
        self.accounts = accounts = Accounts(Prices(plan.policy.prices), logins.redactor, planned)
        disks = (scratch.root, folder.path)
        self.guards = Guards(plan, outcome, logins, accounts, disks, log, faults)
        self.reaper = reaper = Reaper(plan.watchdog, wrapper=loopback_only() if offline else ())
        served = folder.path / "served.jsonl"
        self.servers = Servers(reaper, environment.common)
        self.broker = LaunchBroker(
            plan, environment, logins, accounts, self.servers, served, log, faults
        )
        exits = outcome.step_exits
        self.judge_shell = JudgeShell(plan, environment, reaper, logins, folder.path, exits)

    def team(self) -> contextlib.AbstractAsyncContextManager[Team | None]:
        """A cell without seats has no team, and is spared the time of importing one."""
        if not self.plan.cell.seats:
            return contextlib.nullcontext()
        return self._open_team()

    @contextlib.asynccontextmanager
    async def _open_team(self) -> AsyncIterator[Team]:
        from runner.run.team.host import open_host
        from runner.run.team.team import Team

        plan, log, faults, messages = self.plan, self.log, self.faults, self.folder.messages
        sandbox = team_sandbox(plan, self.scratch, self.logins.files)
        opening = open_host(
            self.scratch, self.folder.recordings, self.reaper, sandbox, plan.isolation, log, faults
        )
        async with opening as host, anyio.create_task_group() as tasks:
            team = Team(plan, self.environment, messages, self.outcome, host, tasks, log, faults)
            self.broker.on_seat_launch = team.on_launch
            try:
                yield team
                await team.close()
            finally:
                self.outcome.seats = tuple(seat.report() for seat in team.seats.values())
            tasks.cancel_scope.cancel()

    def steps(self, team: Team | None) -> Steps:
        """A team's steps run in its sandbox."""
        spawner = team.host.spawner if team else self.reaper
        return Steps(self.plan.cell, self.environment, spawner, self.log, self.faults)

    async def check_readiness(self, team: Team | None) -> None:
        spawner = team.host.spawner if team else self.reaper
        readiness = Readiness(self.plan, self.environment, spawner, self.log, self.faults)
        await readiness.check(self.logins.by_harness, self.broker.facts)

    async def note_start(self) -> None:
        """Record where each repository stands, to tell the team's work from the rest."""
        if self.plan.request.variation.keep_start:
            copy_world(self.scratch.catalog, self.folder.start)
        if self.plan.cell.needs_evidence:
            from runner.judge.evidence import record_start

            try:
                await record_start(
                    self.plan.cell, self.folder, self.scratch.catalog, self.judge_shell.output_of
                )
            except UserError as error:
                self.log.notice("evidence-incomplete", error.message)

    def store_world(self) -> None:
        """Keep the catalog as it stands before the first judge."""
        folder = self.folder
        folder.write_origin(replace(folder.origin(), step_exits=self.outcome.step_exits))
        partial = folder.world.with_name("world.partial")
        if missed := copy_world(self.scratch.catalog, partial):
            self.log.notice("world-incomplete", f"the stored world lacks {', '.join(missed[:5])}")
        if partial.is_dir() and not partial.is_symlink():
            self.log.redactor.tree(partial)
            partial.rename(folder.world)

    async def judge(self, wanted: Iterable[Judge], asker: Asker | None = None) -> None:
        await anyio.lowlevel.checkpoint()
        self.folder.judge_output.mkdir(exist_ok=True)
        evidence = await self._gather_evidence() if self.plan.cell.needs_evidence else None
        judges = Judges(
            self.plan,
            self.folder,
            self.scratch.catalog,
            self.judge_shell,
            self.log,
            evidence,
            asker,
        )
        for judge in wanted:
            result, unreadable = await self._patiently(judges, judge)
            self.outcome.results[judge.id] = result
            self.guards.check()
            if unreadable and not judge.signal:
                seat = judge.check.seat if isinstance(judge.check, Ask) else None
                self.faults.abort(Reason.UNREADABLE_VERDICT, result.detail, seat)
            await anyio.lowlevel.checkpoint()

    async def _patiently(self, judges: Judges, judge: Judge) -> tuple[JudgeResult, bool]:
        """Run a judge again if its own model call met an error that may pass."""
        patience = Patience(self.outcome.lost, live=not judges.scripted)
        while True:
            began, ruled = time.time(), await judges.run(judge)
            self.guards.check()
            if not (failed := [it for it in self.accounts.sessions_of(judge.owner) if it.setbacks]):
                return ruled
            self.outcome.lost.add(began, time.time())
            wait = patience.next_wait()
            for session in failed:
                session.settle_setbacks(None if wait is None else "the judge was run again")
            if wait is None:
                return ruled
            await anyio.sleep(wait)

    async def _gather_evidence(self) -> Evidence:
        from runner.judge.evidence import gather

        cell, folder, scratch = self.plan.cell, self.folder, self.scratch
        self.accounts.copy_transcripts(folder.transcripts, scratch.root)
        for seat in cell.seats if self.plan.rehearsal else ():
            with contextlib.suppress(FileNotFoundError):
                trace = read_regular(trace_file(str(scratch.temporary), seat.id), _LARGEST_TRACE)
                write_atomic(folder.transcripts / seat.id / TRACE, self.log.redactor.data(trace))
        return await gather(cell, folder, scratch.catalog, self.judge_shell.output_of)
