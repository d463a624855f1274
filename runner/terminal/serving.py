"""The pty host's main loop: its socket, its signals and its supervisor."""

import contextlib
import os
import signal
import socket

import anyio

from runner.sandbox.family import Family
from runner.terminal.host import PtyHost
from runner.terminal.registry import Registry
from runner.util.aio import channel
from runner.util.aio.channel import Channel, Header

_TIME_FOR_A_FIRST_CLIENT = 2.0


async def serve(registry: Registry, family: Family, reaper_pid: int | None) -> None:
    supervisor = Channel(socket.socket(fileno=0)) if reaper_pid else None

    async def send_news(news: Header, payload: bytes) -> None:
        if supervisor:
            with contextlib.suppress(OSError):
                await supervisor.send(news, payload)

    async def obey(request: Header, payload: bytes) -> None:
        request["spare_pids"] = [reaper_pid]
        reply, data = await host.answer(request, payload, trusted=True)
        await send_news(reply | {"reply": request["number"]}, data)

    async def heed_signals() -> None:
        async for number in signals:
            if number == signal.SIGCHLD:
                host.reap()
            elif number == signal.SIGTERM and not supervisor:
                for terminal in host.terminals.values():
                    tasks.start_soon(terminal.hang_up)

    heeded = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with (
        anyio.open_signal_receiver(*heeded) as signals,
        channel.listen(registry.socket) as listener,
    ):
        async with anyio.create_task_group() as tasks:
            host = PtyHost(registry, family, tasks, send_news)
            tasks.start_soon(heed_signals)
            tasks.start_soon(channel.serve, listener, host.serve)
            if supervisor:
                await send_news({"event": "listening"}, b"")
                while frame := await supervisor.receive():
                    tasks.start_soon(obey, *frame)
                await host.stop([], [])
            else:
                await host.emptier.wait(_TIME_FOR_A_FIRST_CLIENT)
                while host.terminals or host.clients:
                    await host.emptier.wait()
            with contextlib.suppress(OSError):
                os.unlink(registry.socket)
            tasks.cancel_scope.cancel()
