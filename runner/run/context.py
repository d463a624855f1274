"""A run's parts, wired together. Only flows see this: each part is given just what it uses."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio.lowlevel
import anyio.to_thread
from anyio.abc import TaskGroup

from runner.cell.grammar.judges import Ask, Judge
from runner.cell.model import RUNNER_FOLDERS
from runner.evidence.events import Aborted, Observer
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.harness.scripted_transcript import TRACE
from runner.harness.table import with_served_names
from runner.provider.keys import MODEL_KEYS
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
from runner.run.setup.setups import Setups
from runner.run.steps import Steps
from runner.run.team.completion import COMPLETION
from runner.sandbox.confine import loopback_only
from runner.sandbox.jobs import Reaper
from runner.util.errors import UserError
from runner.util.files import read_regular, write_atomic
from runner.world.build import build_world
from runner.world.copying import copy_world
from runner.world.environment import Environment
from runner.world.scratch import Scratch
from runner.world.store import Milestones, WorldStore, some_of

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
        keys = (*MODEL_KEYS, *plan.policy.declared_secrets) if plan.rehearsal else ()
        self.environment = environment = Environment(
            scratch, os.environ, plan.policy.pass_env, keys
        )
        logins.redactor.add(environment.secrets)
        if plan.rehearsal:
            environment.common["REHEARSAL"] = str(scratch.rehearsal)
        if plan.is_offline:
            environment.close_the_network()
        self._times = Milestones()
        self.log = log = RunLog(folder.events, logins.redactor, observer)
        self.faults = faults = Faults(log)
        launches = [found.launch for found in plan.scan.launches]
        pinned = [(it.cli, it.model) for it in launches if it.model]
        planned = {name for cli, model in pinned for name in (model, cli.served_name(model))}
        prices = with_served_names(plan.policy.prices, launches)
        self.accounts = accounts = Accounts(Prices(prices), logins.redactor, planned)
        disks = (scratch.root, folder.path)
        self.guards = Guards(plan, outcome, logins, accounts, disks, log, faults)
        self.reaper = reaper = Reaper(
            plan.watchdog, wrapper=loopback_only() if plan.is_offline or plan.hermetic else ()
        )
        served = folder.path / "served.jsonl"
        self.servers = Servers(reaper, environment.common)
        self.broker = LaunchBroker(
            plan, environment, logins, accounts, self.servers, served, log, faults
        )
        exits = outcome.step_exits
        self.setups = setups = Setups(plan, folder, log, faults)
        self.judge_shell = JudgeShell(plan, environment, reaper, logins, folder.path, exits, setups)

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
        sandbox = team_sandbox(plan, self.scratch, self.logins.files, self.setups.folders)
        opening = open_host(
            self.scratch, self.folder.recordings, self.reaper, sandbox, plan.isolation, log, faults
        )
        async with opening as host, anyio.create_task_group() as tasks:
            team = Team(
                plan,
                self.environment,
                messages,
                self.outcome,
                host,
                tasks,
                log,
                faults,
                self.reaper.processes,
            )
            self.broker.on_seat_launch = team.on_launch
            try:
                yield team
                await team.close()
            finally:
                self.outcome.seats = tuple(seat.report() for seat in team.seats.values())
            tasks.cancel_scope.cancel()

    async def open_network(self, tasks: TaskGroup) -> None:
        """Give a hermetic run its proxy, before anything that needs the network starts."""
        if self.plan.hermetic:
            from runner.run.network.gate import NetworkGate

            gate = NetworkGate(
                self.plan, self.logins, self.accounts, self.outcome.refused_hosts, self.log
            )
            self.environment.use_proxy(await gate.open(self.reaper, tasks))

    def steps(self, team: Team | None) -> Steps:
        """A team's steps run in its sandbox."""
        spawner = team.host.spawner if team else self.reaper
        return Steps(self.plan, self.environment, spawner, self.log, self.faults)

    async def check_readiness(self, team: Team | None) -> None:
        await anyio.lowlevel.checkpoint()  # A setup may have failed.
        spawner = team.host.spawner if team else self.reaper
        readiness = Readiness(self.plan, self.environment, spawner, self.log, self.faults)
        await readiness.check(self.logins.by_harness, self.broker.facts)

    async def build_world(self) -> None:
        redactor, catalog = self.log.redactor, self.scratch.catalog
        look = redactor.spare if redactor else None
        await anyio.to_thread.run_sync(build_world, self.plan.cell, catalog, look)
        self._times = Milestones.now(self.scratch.root)
        with self.faults.unless_aborted():
            if self.plan.cell.setups:
                await self.setups.provide(catalog)

    async def note_start(self) -> None:
        """Record where each repository stands, to tell the team's work from the rest."""
        if self.plan.cell.seats:
            self._times = replace(Milestones.now(self.scratch.root), built=self._times.built)
        if self.plan.request.variation.keep_start:
            copy_world(self.scratch.catalog, self.folder.start)
        if self.plan.cell.needs_evidence:
            from runner.judge.evidence import record_start, refuse_damaged_fixtures

            try:
                starts = await record_start(
                    self.plan.cell, self.folder, self.scratch.catalog, self.judge_shell.output_of
                )
            except UserError as error:
                self.log.notice("evidence-incomplete", error.message)
            else:
                await anyio.to_thread.run_sync(refuse_damaged_fixtures, self.plan.cell, starts)

    async def store_world(self, source: RunFolder | None = None) -> None:
        """Keep the catalog as it stands before the first judge. `source` is a regrade's run."""
        folder, log = self.folder, self.log
        origin = replace(folder.origin(), step_exits=self.outcome.step_exits)
        folder.write_origin(origin)
        if self.outcome.passed_limit == "disk":
            log.notice(
                "world-not-stored", "the world is too large to store, so it cannot be regraded"
            )
            return
        earlier = source.world if source else folder.earlier_world()
        times = Milestones.now(self.scratch.root) if source else self._times
        room = self.plan.limits["disk"] if self.plan.cell.seats and not source else math.inf
        store = WorldStore(self.scratch, log.redactor, times, earlier, room)
        try:
            await anyio.to_thread.run_sync(store.store, folder.world)
        except OSError as error:
            log.notice("world-not-stored", f"the world could not be stored: {error.strerror}")
            return
        if store.missed:
            log.notice("world-incomplete", f"the stored world lacks {some_of(store.missed)}")
        if store.redacted:
            text = f"a credential is overwritten in the stored {some_of(store.redacted)}"
            log.notice("world-redacted", text)
        lost = (*store.special, *store.stranded)
        special = [name for name in lost if name.split("/")[0] not in RUNNER_FOLDERS]
        altered = some_of([*store.missed, *store.redacted, *special])
        if altered := source.origin().altered if source else log.redactor.text(altered):
            folder.write_origin(replace(origin, altered=altered))

    async def judge(self, wanted: Iterable[Judge], asker: Asker | None = None) -> None:
        await anyio.lowlevel.checkpoint()
        self.folder.judge_output.mkdir(exist_ok=True)
        # A regrade has been given its run's list.
        if self.plan.hermetic and not self.folder.refused_hosts.exists():
            write_atomic(
                self.folder.refused_hosts, "".join(f"{it}\n" for it in self.outcome.refused_hosts)
            )
        evidence = await self._gather_evidence() if self.plan.cell.needs_evidence else None
        judges = Judges(
            self.plan,
            self.folder,
            self.scratch.catalog,
            self.judge_shell,
            self.log,
            evidence,
            asker,
            self.outcome.clock,
        )
        if not self.faults.first:
            self.outcome.sound.add(COMPLETION)
        for judge in wanted:
            result, broken = await self._patiently(judges, judge)
            self.outcome.results[judge.id] = result
            self.guards.check()
            if not (broken or self.faults.first):
                self.outcome.sound.add(judge.id)
            elif broken and not (judge.signal or self.outcome.broken_judge):
                # The others still run: one that soundly fails the team settles the matter.
                seat = judge.check.seat if isinstance(judge.check, Ask) else None
                named = f'the judge "{judge.name}": ' if broken is Reason.BROKEN_JUDGE else ""
                self.outcome.broken_judge = Aborted(broken, f"{named}{result.detail}", seat)
            await anyio.lowlevel.checkpoint()

    async def _patiently(self, judges: Judges, judge: Judge) -> tuple[JudgeResult, Reason | None]:
        """Run a judge again if its own model call met an error that may pass."""
        patience = Patience(self.outcome.clock, live=not judges.scripted)
        while True:
            began, ruled = time.time(), await judges.run(judge)
            self.guards.check()
            sessions = self.accounts.sessions_of(judge.owner)
            if not (failed := [it for it in sessions if it.setbacks]):
                timed_out = ruled[0].state is JudgeState.ERROR and ruled[0].exit_code is None
                unanswered = timed_out and any(
                    it.is_real and not it.replies for it in sessions[-1:]
                )
                return ruled[0], ruled[1] or (Reason.OUTAGE if unanswered else None)
            self.outcome.clock.give_back(began, time.time())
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
        evidence = await gather(cell, folder, scratch.catalog, self.judge_shell.output_of)
        declared = (cell.box(scratch.catalog, it.id) for it in cell.seats if it.declaration)
        unread = {box.id: box.unread_names() for box in declared}
        return replace(evidence, unread={**evidence.unread, **unread})
