"""The pty host: the terminals of one root, and the requests that act on them."""

import contextlib
import signal
from collections import defaultdict
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from runner.sandbox.family import Family, reap
from runner.terminal.client import NotRunningError
from runner.terminal.registry import EXITED, RUNNING, VANISHED, Registry, TerminalRecord
from runner.terminal.terminal import Terminal
from runner.util.aio.channel import Channel, Frame, Header
from runner.util.aio.cue import Cue
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import write_atomic

MOST_TERMINALS = 500
SAVED_LINES = 200

Listener = Callable[[Header, bytes], Awaitable[None]]
_MOST_FRAMES_BEHIND = 1024


class PtyHost:
    def __init__(
        self, registry: Registry, family: Family, tasks: TaskGroup, send_news: Listener
    ) -> None:
        self.registry = registry
        self.terminals: dict[str, Terminal] = {}
        self.clients = 0
        self.emptier = Cue()
        self._family = family
        self._tasks = tasks
        self._send_news = send_news
        self._viewers: defaultdict[Terminal, Viewers] = defaultdict(Viewers)
        self._changing: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._seats: dict[str, tuple[TerminalRecord, dict[str, str]]] = {}
        self._last_lives: dict[str, Terminal] = {}
        self._stopping = False

    async def serve(self, channel: Channel) -> None:
        """Answer one client."""
        self.clients += 1
        try:
            if frame := await channel.receive():
                request = frame[0]
                # Nothing yields between a start and its viewer, so no output or exit is missed.
                reply = await self.answer(*frame)
                watches = request.get("op") == "attach" or request.get("attach")
                if watches and "error" not in reply[0]:
                    terminal = self.terminals[request.get("id") or request["record"]["id"]]
                    await self._viewers[terminal].serve(terminal, channel, request, self._send_news)
                else:
                    await channel.send(*reply)
        finally:
            self.clients -= 1
            self.emptier.give()

    async def answer(self, request: Header, payload: bytes, *, trusted: bool = False) -> Frame:
        """Only the run's supervisor is `trusted`."""
        try:
            match request:
                case {"op": "run", "record": dict(fields), "env": dict(env)}:
                    await self._run(TerminalRecord(fields), env, seat=trusted)
                case {"op": "restart", "id": str(name), "env": dict(env)}:
                    await self._restart(name, env)
                case {"op": "kill", "id": str(name)}:
                    await self._running(name).hang_up()
                case {"op": "send", "id": str(name)}:
                    await self._running(name).type(payload)
                case {"op": "peek", "id": str(name), "plain": bool(plain), "full": bool(full)}:
                    last = self._last_lives.get(name) if trusted else None
                    screen = (last or self._running(name)).screen
                    text = screen.text(full=full) if plain else screen.styled(full=full)
                    return {}, text.encode()
                case {"op": "relabel", "id": str(name), "changes": changes}:
                    (record := self._running(name).record).relabel(changes)
                    self.registry.save(record)
                    if name in self._seats:
                        self._seats[name][0].relabel(changes)
                case {"op": "sync"}:
                    pass
                case {"op": "attach", "id": str(name)}:
                    self._running(name)
                case {"op": "stop", "spare": list(names), "spare_pids": list(pids)} if trusted:
                    await self.stop(names, pids)
                case _:
                    raise UserError("The pty host does not know this request.")
        except NotRunningError as error:
            return {"error": str(error), "not_running": True}, b""
        except (UserError, OSError, KeyError, TypeError) as error:
            return {"error": str(error)}, b""
        return {}, b""

    async def stop(self, spare: list[str], spare_pids: list[int]) -> None:
        """End every process below the host but the spared ones and their descendants."""
        doomed = [each for name, each in self.terminals.items() if name not in spare]
        pids = [*spare_pids, *(each.pid for name, each in self.terminals.items() if name in spare)]
        self._stopping = True
        for terminal in doomed:
            terminal.killed = True
        for pause in self._family.ending(pids):
            await anyio.sleep(pause)
        with anyio.move_on_after(1):
            for terminal in doomed:
                await terminal.finished.wait()
        self._stopping = False

    def reap(self) -> None:
        codes = reap()
        for terminal in self.terminals.values():
            if terminal.pid in codes:
                terminal.reaped(codes[terminal.pid])

    async def _run(self, record: TerminalRecord, env: dict[str, str], *, seat: bool) -> None:
        async with self._changing[record.id]:
            if record.id in self.terminals or (not seat and self.registry.get(record.id)):
                raise UserError(f'Session id "{record.id}" is already in use.')
            if seat:
                self._seats[record.id] = (record, env)
            self._start(record, env)

    async def _restart(self, name: str, callers_env: dict[str, str]) -> None:
        """A seat gets its whole first environment again, whoever asks."""
        async with self._changing[name]:
            record, env = self._seats.get(name) or (self.registry.find(name), callers_env)
            if terminal := self.terminals.get(name):
                terminal.restarting = True
                await terminal.hang_up()
            self._start(record, env)

    def _start(self, saved: TerminalRecord, env: dict[str, str]) -> None:
        if self._stopping:
            raise UserError("The team is being stopped.")
        if len(self.terminals) >= MOST_TERMINALS:
            raise UserError(f"This pty root has reached its limit of {MOST_TERMINALS} terminals.")
        fresh = {"status": RUNNING, "exit_code": None, "exited_at": None}
        record = TerminalRecord(vars(saved) | fresh)
        env = {"TERM": "xterm-256color"} | env | record.saved_env | {"PTY_SESSION": record.id}
        terminal = self.terminals[record.id] = Terminal(record, self._family.marked(env))
        if record.id in self._seats:
            self._last_lives[record.id] = terminal
        self._tasks.start_soon(self._live, terminal)
        record.pid, record.created_at = terminal.pid, iso_time(milliseconds=True)
        self.registry.save(record)
        self.registry.log(record.id, "session_start", record.created_at)

    async def _live(self, terminal: Terminal) -> None:
        record = terminal.record

        async def show(data: bytes) -> None:
            self._viewers[terminal].show(data)
            await self._send_news({"event": "output", "id": record.id}, data)

        await self._send_news({"event": "started", "id": record.id, "size": record.size}, b"")
        code = await terminal.relay(show)
        record.exit_code = 128 - code if code < 0 else code
        record.exited_at = iso_time(milliseconds=True)
        record.status = VANISHED if code == -signal.SIGKILL and not terminal.killed else EXITED
        with contextlib.suppress(OSError):
            self._bury(terminal)
        del self.terminals[record.id]
        self._viewers.pop(terminal, Viewers()).finish(record.exit_code)
        news = {"code": record.exit_code, "killed": terminal.killed, "restart": terminal.restarting}
        await self._send_news({"event": "exited", "id": record.id, **news}, b"")
        terminal.finished.set()
        self.emptier.give()

    def _bury(self, terminal: Terminal) -> None:
        record = terminal.record
        if not (terminal.killed or record.status == VANISHED or record.tags.get("keep") == "true"):
            self.registry.remove(record.id)
            return
        ended_at = str(record.exited_at)
        self.registry.log(record.id, "session_exit", ended_at, exitCode=record.exit_code)
        if not terminal.restarting:
            lines = terminal.screen.text(full=True).split("\n")[-SAVED_LINES:]
            write_atomic(self.registry.path(record.id, ".screen"), "\n".join(lines))
        self.registry.save(record)

    def _running(self, name: str) -> Terminal:
        if name not in self.terminals:
            raise NotRunningError(name)
        return self.terminals[name]


class Viewers:
    """Those attached to one terminal. One that falls behind is dropped, not waited for."""

    def __init__(self) -> None:
        self._streams: list[MemoryObjectSendStream[Frame]] = []

    def show(self, data: bytes) -> None:
        self._broadcast(({}, data))

    def finish(self, exit_code: int) -> None:
        self._broadcast(({"exit": exit_code}, b""))
        for stream in self._streams:
            stream.close()

    async def serve(
        self,
        terminal: Terminal,
        channel: Channel,
        request: Header,
        send_news: Callable[[Header, bytes], Awaitable[None]],
    ) -> None:
        async def take_input() -> None:
            with contextlib.suppress(UserError, ValueError):
                while frame := await channel.receive():
                    match frame:
                        case _ if request.get("read_only"):
                            pass
                        case {"size": [int(columns), int(rows)]}, _:
                            terminal.resize(columns, rows)
                        case _, data:
                            await send_news({"event": "typed", "id": terminal.record.id}, b"")
                            await terminal.type(data)
            tasks.cancel_scope.cancel()

        sending, frames = anyio.create_memory_object_stream[Frame](_MOST_FRAMES_BEHIND)
        sending.send_nowait(({}, terminal.screen.repaint()))
        self._streams.append(sending)
        async with frames, anyio.create_task_group() as tasks:
            tasks.start_soon(take_input)
            with contextlib.suppress(OSError):
                async for frame in frames:
                    await channel.send(*frame)
            tasks.cancel_scope.cancel()

    def _broadcast(self, frame: Frame) -> None:
        for stream in list(self._streams):
            try:
                stream.send_nowait(frame)
            except (anyio.WouldBlock, anyio.BrokenResourceError):
                stream.close()
                self._streams.remove(stream)
