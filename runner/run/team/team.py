"""A cell's seats and tasks, from their spawn until they are stopped."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
from anyio.abc import TaskGroup

from runner.bus.box import Box
from runner.bus.directory import local_host, write_roster
from runner.cell import model
from runner.evidence.messages import Delivery
from runner.evidence.verdict import Reason
from runner.harness.base import Launch
from runner.harness.session import Session
from runner.run.launch.broker import LaunchBroker
from runner.run.rig import Rig
from runner.run.steps import workspace
from runner.run.team.buslog import BusLog
from runner.run.team.host import TerminalHost, open_host
from runner.run.team.respawn import DELAY, RespawnBudget, report_crash
from runner.run.team.seat import RunningSeat
from runner.run.team.tasks import RunningTask
from runner.sandbox.jobs import Command
from runner.spec.discovery import discover
from runner.terminal.link import Exited, HostError, News, Output, Started, Typed
from runner.terminal.registry import TerminalRecord
from runner.util.aio.cue import Cue
from runner.util.files import is_inside, write_atomic

SIZE = [120, 40]

_TIME_TO_BOOT = 60.0
_TIME_TO_BOOT_EACH = 5.0
_SCRIPT_BOOT = 0.3
_CANNOT_RUN = (126, 127)
_CANNOT_RUN_WITHIN = 5.0


class Team:
    def __init__(self, rig: Rig, host: TerminalHost, tasks: TaskGroup) -> None:
        self.host = host
        self.bus = BusLog(rig)
        self.changed = Cue()
        self.seats = {
            each.id: RunningSeat(each, rig, host.link, self.changed.give) for each in rig.cell.seats
        }
        self._rig = rig
        self._tasks = tasks
        self._until_stopped: list[anyio.CancelScope] = []
        self._commands: dict[str, Command] = {}
        self._budgets = {name: RespawnBudget() for name in self.seats}
        self._side_tasks: list[RunningTask] = []
        self._from_steps: list[str] = []
        self._gate_passed = False
        self._stopping = False

    async def boot(self, deadline: float) -> None:
        """Spawn everyone, and wait until each model seat can be typed into."""
        rig = self._rig
        rig.log.emit("boot", seats=list(self.seats))
        self._prepare()
        for seat in self.seats.values():
            await self._spawn(seat)
        for task in self._side_tasks:
            self._while_playing(task.keep_running)
        patience = _TIME_TO_BOOT + _TIME_TO_BOOT_EACH * len(self.seats)
        with anyio.CancelScope(deadline=min(deadline, anyio.current_time() + patience)):
            if any(seat.launch is None for seat in self.seats.values()):
                await anyio.sleep(_SCRIPT_BOOT)
            while not all(seat.booted for seat in self.seats.values()):
                await self.changed.wait()
        if late := next((seat for seat in self.seats.values() if not seat.booted), None):
            rig.fail(Reason.BOOT, f"{late.id} did not become ready in time", late.id)
        self._gate_passed = True

    def kick_off(self) -> None:
        if (kickoff := self._rig.cell.kickoff) and self._rig.plan.kickoff:
            self._rig.log.emit("kickoff", to=kickoff.recipient, sender=kickoff.sender)
            self.bus.send(kickoff.sender, kickoff.recipient, self._rig.plan.kickoff)

    async def stop(self) -> None:
        """Stop all but the seats that a judge will ask, so that the world no longer changes."""
        rig, link = self._rig, self.host.link
        self._stopping, self.bus.humans = True, None
        for scope in self._until_stopped:
            scope.cancel()
        # A CLI clears its screen as it leaves, so the screens are read first.
        await self.note_last_screen()
        started = [seat for seat in self.seats.values() if seat.starts]
        screens = {seat.id: await link.screen(seat.id, full=True) for seat in started}
        spared = [] if rig.outcome.fault else [*rig.cell.asked_seats, *self._from_steps]
        async with anyio.create_task_group() as stopping:
            for task in self._side_tasks:
                stopping.start_soon(task.end)
            with contextlib.suppress(HostError):
                await link.stop(spared)
        self.bus.scan()
        for seat in started:
            seat.note_banner(screens[seat.id])
            self._write_log(seat.id, rig.redactor.text(screens[seat.id]))
        dings = [seat.ding for seat in started if seat.ding]
        if any(ding.delivered or ding.is_pending() for ding in dings):
            rig.outcome.dings_worked = any(ding.delivered for ding in dings)

    async def note_last_screen(self) -> None:
        outcome = self._rig.outcome
        if outcome.fault and outcome.fault.seat in self.seats and outcome.last_screen is None:
            screen = await self.host.link.screen(str(outcome.fault.seat))
            outcome.last_screen = self._rig.redactor.text(screen)

    async def on_launch(self, name: str, launch: Launch, session: Session) -> None:
        # The launcher and the host speak on different sockets, and the host spoke first.
        with contextlib.suppress(HostError):
            await self.host.link.sync()
        self.seats[name].on_launch(launch, session)

    def _prepare(self) -> None:
        rig = self._rig
        self._from_steps = [name for name in self.host.running if name not in self.seats]
        self.host.listener = self._on_news
        self.bus.listeners.append(self._on_delivery)
        boxes = [Box.flat(rig.catalog, name) for name in (*self.seats, rig.cell.requester)]
        for box in boxes:
            box.create()
        # Only a full bus id finds a declared agent, so a fixture's file cannot capture `dev`.
        declared = discover(rig.catalog, rig.cell.host or local_host())
        boxes += [Box(each.bus_id, str(each.path.parent), declared=True) for each in declared]
        write_roster(str(rig.environment.roster), str(rig.catalog), boxes)
        self._tasks.start_soon(self.bus.follow)
        for seat in self.seats.values():
            self._commands[seat.id] = self._command(seat.spec, seat.spec)
            for task in seat.spec.tasks:
                command = self._command(seat.spec, task)
                self._side_tasks.append(RunningTask(rig, self.host.spawner, task.id, command))
            self._tasks.start_soon(seat.follow)
            if seat.ding:
                self._while_playing(seat.ding.keep_presence_fresh)
                if seat.id in rig.cell.asked_seats:
                    self._tasks.start_soon(seat.ding.run)
                else:
                    self._while_playing(seat.ding.run)

    def _command(self, seat: model.Seat, child: model.Seat | model.Task) -> Command:
        rig = self._rig
        given = {"ST_ROOT": str(rig.catalog)}
        if seat.supervisor:
            given["ST_SUPERVISOR"] = seat.supervisor
        cwd = workspace(rig, seat.workspace, seat.id)
        home = rig.home(seat.id)
        return rig.shell(child.command, child.id, home, cwd=cwd, given=given, declared=child.env)

    async def _spawn(self, seat: RunningSeat) -> None:
        command = self._commands[seat.id]
        record = {
            "id": seat.id,
            "argv": list(command.argv),
            "cwd": str(command.cwd),
            "name": f"{self._rig.cell.host or local_host()}.{seat.id}",
            "tags": {"role": "agent", "keep": "true"},
            "size": SIZE,
        }
        try:
            await self.host.link.run(TerminalRecord(record), dict(command.env))
        except HostError as error:
            # After the first start, only the team can have caused this.
            seat.returning = False
            self.changed.give()
            if not seat.starts:
                self._rig.abort(Reason.BOOT, f"{seat.id} could not be started: {error}", seat.id)

    def _on_news(self, news: News) -> None:
        if seat := self.seats.get(news.terminal):
            match news:
                case Output(_, data):
                    seat.on_output(data)
                case Started():
                    seat.on_start()
                case Typed():
                    seat.typed_into = True
                case Exited():
                    seat.on_exit(news)
                    self._on_exit(seat, news)

    def _on_exit(self, seat: RunningSeat, news: Exited) -> None:
        rig = self._rig
        if self._stopping or news.restarting:
            return
        rig.log.emit("exit", seat=seat.id, code=news.code)
        early = seat.starts == 1 and time.monotonic() - seat.started_at < _CANNOT_RUN_WITHIN
        signalled = news.killed or news.code > 128
        at_boot = not seat.booted if seat.launch else bool(news.code) and not self._gate_passed
        if (early and news.code in _CANNOT_RUN and not seat.launch) or (
            at_boot and not (rig.cell.supervise and (signalled or not seat.launch))
        ):
            rig.abort(Reason.BOOT, f"{seat.id} exited with code {news.code} at boot", seat.id)
        elif rig.cell.supervise:
            if news.killed or news.code:
                report_crash(rig, self.bus, seat.id, news.code)
            seat.returning = True
            self._while_playing(self._respawn, seat)
        elif seat.launch and not news.killed:
            rig.notice("seat-exited", f"{seat.id} exited early, with code {news.code}", seat.id)

    async def _respawn(self, seat: RunningSeat) -> None:
        delay = self._budgets[seat.id].delay(time.monotonic())
        # A script that keeps exiting would otherwise hold the run open until its timeout.
        if not seat.alive and seat.launch is None and delay > 2 * DELAY:
            seat.returning = False
        await anyio.sleep(delay)
        if not seat.alive:
            self._rig.log.emit("respawn", id=seat.id)
            await self._spawn(seat)

    def _on_delivery(self, delivery: Delivery) -> None:
        if (seat := self.seats.get(delivery.to)) and seat.ding:
            seat.ding.cue.give()
        self.changed.give()

    def _while_playing(self, task: Callable[..., Awaitable[object]], *args: Any) -> None:
        """Run a task that must end before the first stop signal."""
        scope = anyio.CancelScope()
        self._until_stopped.append(scope)

        async def scoped() -> None:
            with scope:
                await task(*args)

        self._tasks.start_soon(scoped)

    def _write_log(self, name: str, text: str) -> None:
        folder = self._rig.catalog / "logs"
        if is_inside(folder, self._rig.catalog):
            with contextlib.suppress(
                FileExistsError, FileNotFoundError, IsADirectoryError, PermissionError
            ):
                folder.mkdir(exist_ok=True)
                write_atomic(folder / f"{name}.log", f"{text}\n")


@contextlib.asynccontextmanager
async def open_team(rig: Rig, broker: LaunchBroker) -> AsyncIterator[Team]:
    async with open_host(rig) as host, anyio.create_task_group() as tasks:
        team = Team(rig, host, tasks)
        broker.on_seat_launch = team.on_launch
        try:
            yield team
            await team.note_last_screen()
            with contextlib.suppress(HostError):
                await host.link.stop([])
        finally:
            rig.outcome.seats = tuple(seat.report() for seat in team.seats.values())
        tasks.cancel_scope.cancel()
