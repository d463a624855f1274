"""The host's side of `attach`."""

import contextlib
from collections.abc import Awaitable, Callable

import anyio
from anyio.streams.memory import MemoryObjectSendStream

from runner.terminal.terminal import Terminal
from runner.util.aio.channel import Channel, Frame, Header
from runner.util.errors import UserError

_MOST_FRAMES_BEHIND = 1024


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
