"""A cell's seats and tasks, from their spawn until they are stopped."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import anyio
import psutil
from anyio.abc import TaskGroup

from runner.bus.directory import local_host
from runner.bus.message import Message
from runner.cell import model
from runner.cell.owner import Owner
from runner.evidence.events import Booting, CrashReported, KickedOff, Respawned, SeatExited, Waiting
from runner.evidence.messages import Delivery
from runner.evidence.verdict import EndedBy, Mode, Reason
from runner.harness.base import Launch
from runner.harness.session import Session
from runner.judge.ask import UnscriptedError
from runner.rehearsal.script import ENDED_QUIET
from runner.run.log import Faults, RunLog
from runner.run.outcome import Outcome
from runner.run.plan import Plan
from runner.run.team.asking import answer_of
from runner.run.team.boxes import open_boxes
from runner.run.team.buslog import BusLog
from runner.run.team.commands import command_of
from runner.run.team.host import TerminalHost
from runner.run.team.limits import first_limit_passed
from runner.run.team.seat import RunningSeat
from runner.run.team.tasks import (
    DELAY,
    ExecTask,
    RespawnBudget,
    RunningTask,
    TerminalTask,
    start_terminal,
)
from runner.run.team.waiting import TeamWatcher
from runner.sandbox.jobs import Command
from runner.terminal.link import Exited, HostError, News, Output, Started, Typed
from runner.terminal.registry import Registry
from runner.util.aio.cue import Cue
from runner.util.durations import format_duration
from runner.util.files import is_inside, write_atomic
from runner.world.environment import Environment

_TIME_TO_BOOT = 60.0
_TIME_TO_BOOT_EACH = 5.0
_SCRIPT_BOOT = 0.3
_CANNOT_RUN = (126, 127)
_CANNOT_RUN_WITHIN = 5.0


class Team:
    def __init__(
        self,
        plan: Plan,
        environment: Environment,
        messages: Path,
        outcome: Outcome,
        host: TerminalHost,
        tasks: TaskGroup,
        log: RunLog,
        faults: Faults,
        processes: Callable[[], list[psutil.Process]],
    ) -> None:
        self._processes = processes
        self._plan, self._cell, self._outcome = plan, plan.cell, outcome
        self._environment, self._catalog = environment, environment.catalog
        self._log, self._faults = log, faults
        self.host = host
        self.bus = BusLog(plan.cell, self._catalog, messages, log)
        self.changed = Cue()
        self.seats = {
            each.id: RunningSeat(
                each,
                plan.scan.seat_launch(each.id),
                plan.cell.box(self._catalog, each.id),
                host.link,
                log,
                faults,
                self.changed.give,
                self._still_matters,
                outcome.clock,
                live=plan.mode_of(Owner(each.id)) is Mode.LIVE,
            )
            for each in self._cell.seats
        }
        self._by_terminal = {it.terminal: it for it in self.seats.values() if it.terminal}
        self._kickoff_at: int | None = None
        self._tasks = tasks
        self._until_stopped: list[anyio.CancelScope] = []
        self._commands: dict[str, Command] = {}
        self._budgets = {name: RespawnBudget() for name in self.seats}
        self._side_tasks: list[RunningTask] = []
        self._from_steps: list[str] = []
        self._gate_passed = False
        self._stopping = False

    def take(self, seats: Iterable[model.Seat]) -> None:
        """The same seats, as this run's own world declares them."""
        for seat in seats:
            self.seats[seat.id].spec = seat

    async def boot(self, deadline: float) -> None:
        """Spawn everyone, and wait until each model seat can be typed into."""
        self._log.emit(Booting(tuple(self.seats)))
        self._prepare()
        for seat in self._by_terminal.values():
            await self._spawn(seat)
        for task in self._side_tasks:
            self._while_playing(task.keep_running, self._cell.supervise, self._on_task_exit)
        launches = [seat.launch for seat in self.seats.values() if seat.launch]
        longest = max((it.cli.time_to_boot for it in launches), default=_TIME_TO_BOOT)
        patience = longest + _TIME_TO_BOOT_EACH * len(self.seats)
        clock = self._outcome.clock
        with clock.until(min(deadline, clock.now() + patience)):
            has_tasks = self._cell.canonical and self._side_tasks
            if has_tasks or any(seat.launch is None for seat in self.seats.values()):
                await anyio.sleep(_SCRIPT_BOOT)
            while not all(seat.booted for seat in self.seats.values()):
                await self.changed.wait()
        if late := next((seat for seat in self.seats.values() if not seat.booted), None):
            self._faults.fail(Reason.BOOT, f"{late.id} did not become ready in time", late.id)
        self._gate_passed = True

    def kick_off(self) -> None:
        if (kickoff := self._cell.kickoff) and self._plan.kickoff:
            self._log.emit(KickedOff(kickoff.recipient, kickoff.sender))
            self.bus.scan()
            name = self.bus.send(kickoff.sender, kickoff.recipient, self._plan.kickoff)
            places = (at for at, it in enumerate(self.bus.deliveries) if it.message.name == name)
            self._kickoff_at = next(places, None)

    async def wait(self, deadline: float) -> EndedBy:
        self._log.emit(Waiting(self._cell.timeout))
        watcher = TeamWatcher(
            self._plan,
            self._catalog,
            self.seats.values(),
            self.bus,
            self._outcome,
            self._kickoff_at,
        )
        self._while_playing(self._watch_limits)
        with self._outcome.clock.until(deadline):
            if (ended := await watcher.wait(self.changed)) is EndedBy.QUIET:
                self._point_to_quiet_time()
            return ended
        return EndedBy.TIMEOUT

    def _point_to_quiet_time(self) -> None:
        """A script may only have been asleep, and a live run would have waited for it."""
        alive = [seat.id for seat in self.seats.values() if seat.alive and not seat.launch]
        alive += (task.name for task in self._side_tasks if task.is_alive)
        if alive and (rehearsal := self._plan.rehearsal):
            text = (
                f"the rehearsal ended after {format_duration(rehearsal.quiet_time)} of quiet, "
                f"with {', '.join(alive)} still running; if a script needs longer, "
                "raise `quiet-time` in rehearsal/rehearsal.kdl"
            )
            self._log.notice(ENDED_QUIET, text)

    async def ask(
        self, name: str, question: str, is_answer: Callable[[Message], bool]
    ) -> Message | None:
        """Message a seat for a judge, and wait for its answer. None once it plainly never will."""
        rehearsal, seat = self._plan.rehearsal, self.seats[name]
        is_played = seat.launch and self._plan.mode_of(Owner(name)) is not Mode.LIVE
        if rehearsal and is_played and not rehearsal.has_a_part(name):
            raise UnscriptedError
        try:
            return await answer_of(seat, question, is_answer, self._plan, self.bus, self.changed)
        except anyio.get_cancelled_exc_class():
            # A judge that runs out of time while the provider is failing has not judged.
            if session := seat.session:
                session.settle_setbacks(None)
            raise

    async def stop(self) -> None:
        """Stop all but the seats that a judge will ask, so that the world no longer changes."""
        link = self.host.link
        self._stopping, self.bus.humans = True, None
        for scope in self._until_stopped:
            scope.cancel()
        # A CLI clears its screen as it leaves, so the screens are read first. That can take long
        # enough for another request, which a spent budget does not allow.
        if self._faults.first and self._faults.first.reason is Reason.BUDGET:
            with contextlib.suppress(HostError):
                await link.stop([])
        await self._note_last_screen()
        started = [seat for seat in self.seats.values() if seat.starts]
        terminals = [seat.terminal for seat in started]
        terminals += (task.name for task in self._side_tasks if isinstance(task, TerminalTask))
        screens = {name: await link.screen(name, full=True) for name in terminals}
        asked = (self.seats[name].terminal for name in self._cell.asked_seats)
        spared = [] if self._faults.first else [*asked, *self._from_steps]
        async with anyio.create_task_group() as stopping:
            for task in (it for it in self._side_tasks if isinstance(it, ExecTask)):
                stopping.start_soon(task.end)
            with contextlib.suppress(HostError):
                await link.stop(spared)
        self.bus.scan()
        self._outcome.messages = len(self.bus.deliveries)
        for seat in started:
            seat.note_banner(screens[seat.terminal])
        for name, screen in screens.items():
            self._write_log(name, self._log.redactor.text(screen))
        dings = [seat.ding for seat in started if seat.ding]
        had_its_chance = not (self._outcome.passed_limit or self._faults.first)
        if any(ding.delivered or (had_its_chance and ding.is_pending()) for ding in dings):
            self._outcome.dings_worked = any(ding.delivered for ding in dings)

    async def close(self) -> None:
        await self._note_last_screen()
        with contextlib.suppress(HostError):
            await self.host.link.stop([])
        if self._cell.canonical and is_inside(root := self._catalog / "pty", self._catalog):
            with contextlib.suppress(OSError):
                for record in (registry := Registry(root)).records():
                    registry.remove(record.id)

    async def _note_last_screen(self) -> None:
        fault = self._faults.first or self._outcome.broken_judge or self._outcome.lost_turn
        if fault and fault.seat in self.seats and self._outcome.last_screen is None:
            screen = await self.host.link.screen(self.seats[str(fault.seat)].terminal)
            self._outcome.last_screen = self._log.redactor.text(screen)

    async def on_launch(self, name: str, launch: Launch, session: Session) -> None:
        # The launcher and the host speak on different sockets, and the host spoke first.
        with contextlib.suppress(HostError):
            await self.host.link.sync()
        self.seats[name].on_launch(launch, session)

    async def _watch_limits(self) -> None:
        scratch = self._environment.scratch
        passed = await first_limit_passed(self._plan.limits, scratch, self.bus, self._processes)
        self._log.notice("limit", passed.text)
        self._outcome.passed_limit = passed.name
        self.changed.give()

    def _prepare(self) -> None:
        def command(seat: model.Seat, child: model.Seat | model.Task) -> Command:
            requester = self._cell.requester
            return command_of(seat, child, requester, self._environment, self._log, self._faults)

        self._from_steps = [name for name in self.host.running if name not in self._by_terminal]
        self.host.listener = self._on_news
        self.bus.listeners.append(self._on_delivery)
        open_boxes(self._cell, self._catalog, self._environment.roster)
        self._tasks.start_soon(self.bus.follow)
        for seat in self.seats.values():
            self._commands[seat.id] = command(seat.spec, seat.spec)
            for task in seat.spec.tasks:
                self._side_tasks.append(self._task(task, command(seat.spec, task)))
            self._tasks.start_soon(seat.follow)
            if seat.ding:
                self._while_playing(seat.ding.keep_presence_fresh)
            for waker in (seat.recovery.run, *([seat.ding.run] if seat.ding else ())):
                if seat.id in self._cell.asked_seats:
                    self._tasks.start_soon(waker)
                else:
                    self._while_playing(waker)

    def _task(self, task: model.Task, command: Command) -> RunningTask:
        if task.terminal:
            return TerminalTask(task.terminal, command, self.host.link, self._log)
        return ExecTask(task.id, command, self._catalog / "logs", self.host.spawner, self._log)

    async def _spawn(self, seat: RunningSeat) -> None:
        name = f"{self._cell.host or local_host()}.{seat.id}"
        declared = seat.spec.declaration and seat.spec.declaration.terminal
        terminal = declared or model.TerminalSpec(seat.id, name, {"role": "agent"})
        try:
            await start_terminal(self.host.link, terminal, self._commands[seat.id])
        except HostError as error:
            # After the first start, only the team can have caused this.
            seat.returning = False
            self.changed.give()
            if not seat.starts:
                self._faults.abort(Reason.BOOT, f"{seat.id} could not be started: {error}", seat.id)

    def _on_news(self, news: News) -> None:
        if seat := self._by_terminal.get(news.terminal):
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
        elif isinstance(news, Exited):
            for task in self._side_tasks:
                if isinstance(task, TerminalTask) and task.name == news.terminal:
                    task.on_exit(news)

    def _on_task_exit(self, task: RunningTask, code: int) -> None:
        """A canonical team boots only if each of its tasks does."""
        at_boot = code and not (self._gate_passed or self._cell.supervise)
        if self._cell.canonical and (at_boot or _could_not_run(task, code)):
            self._faults.abort(Reason.BOOT, f"{task.name} exited with code {code} at boot")

    def _on_exit(self, seat: RunningSeat, news: Exited) -> None:
        if self._stopping or news.restarting:
            return
        self._log.emit(SeatExited(seat.id, news.code))
        signalled = news.killed or news.code > 128
        at_boot = not seat.booted if seat.launch else bool(news.code) and not self._gate_passed
        if (_could_not_run(seat, news.code) and not seat.launch) or (
            at_boot and not (self._cell.supervise and (signalled or not seat.launch))
        ):
            detail = f"{seat.id} exited with code {news.code} at boot"
            self._faults.abort(Reason.BOOT, detail, seat.id)
        elif self._cell.supervise:
            if news.killed or news.code:
                self._report_crash(seat.id, news.code)
            seat.returning = True
            self._while_playing(self._respawn, seat)
        elif seat.launch and not news.killed:
            text = f"{seat.id} exited early, with code {news.code}"
            self._log.notice("seat-exited", text, seat.id)

    def _report_crash(self, seat: str, code: int) -> None:
        body = (
            f"{seat} died with exit code {code}. It will be started again, with none of its memory."
        )
        for ancestor in self._cell.chain_above(seat):
            self._log.emit(CrashReported(seat, ancestor))
            self.bus.send("st2", ancestor, body, subject=f"worker crash: {seat}")

    def _still_matters(self, seat: str) -> bool:
        return not self._outcome.done or seat in self._cell.asked_seats

    async def _respawn(self, seat: RunningSeat) -> None:
        delay = self._budgets[seat.id].delay(time.monotonic())
        # A script that keeps exiting would otherwise hold the run open until its timeout.
        if not seat.alive and seat.launch is None and delay > 2 * DELAY:
            seat.returning = False
        await anyio.sleep(delay)
        if not seat.alive:
            self._log.emit(Respawned(seat.id))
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
        folder = self._catalog / "logs"
        if is_inside(folder, self._catalog):
            with contextlib.suppress(
                FileExistsError, FileNotFoundError, IsADirectoryError, PermissionError
            ):
                folder.mkdir(exist_ok=True)
                write_atomic(folder / f"{name}.log", f"{text}\n")


def _could_not_run(child: RunningSeat | RunningTask, code: int) -> bool:
    """Whether its shell gave up at once on finding or starting its program."""
    is_early = child.starts == 1 and time.monotonic() - child.started_at < _CANNOT_RUN_WITHIN
    return is_early and code in _CANNOT_RUN
