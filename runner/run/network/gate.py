"""The one way out of a hermetic run: which hosts it admits, and which it has refused."""

import contextlib
import functools
import os
import socket
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

import anyio
import psutil
from anyio.abc import ByteStream, SocketListener, TaskGroup

from runner.cell.grammar.confinement import LOOPBACK
from runner.run.launch.accounts import Accounts
from runner.run.launch.logins import Logins
from runner.run.log import RunLog
from runner.run.network.tunnel import FAILURES, Address, Outside, ProxyRequest, answer, splice
from runner.run.plan import Plan
from runner.sandbox.confine import loopback_only
from runner.sandbox.jobs import Command, Reaper
from runner.sandbox.netns import refused_port
from runner.util.errors import UserError
from runner.util.python import own_command
from runner.util.text import decode, one_line

MOST_REFUSED = 200

_WEB_PORTS = (80, 443)
_MOST_NOTICES = 10


class NetworkGate:
    def __init__(
        self, plan: Plan, logins: Logins, accounts: Accounts, refused: list[str], log: RunLog
    ) -> None:
        self._named = plan.allowed_hosts
        self._logins, self._refused, self._log = logins, refused, log
        self._accounts = accounts
        self._outside = Outside(
            ChainMap(*(dict(it.env) for it in logins.by_harness.values()), os.environ)
        )

    async def open(self, reaper: Reaper, tasks: TaskGroup) -> int:
        """Returns the proxy's port. An allowed server on this machine appears at its own port."""
        if not loopback_only():
            proxy = socket.create_server(("127.0.0.1", 0))
        else:
            local = {it.port: it for it in self._local_servers()}
            *listeners, proxy, refusals = await _sockets_inside(reaper, [*local, 0])
            tasks.start_soon(self._note_refusals, refusals)
            for listener, server in zip(listeners, local.values(), strict=True):
                tasks.start_soon(_serve, listener, functools.partial(_forward, server))
        tasks.start_soon(_serve, proxy, self._proxy)
        port: int = proxy.getsockname()[1]
        return port

    def _allowed(self) -> Iterator[str]:
        """A login may be added in mid-run."""
        yield from self._named
        for harness, login in self._logins.by_harness.items():
            yield from harness.hosts(login)

    def _local_servers(self) -> Iterator[Address]:
        for written in self._allowed():
            with contextlib.suppress(ValueError):
                if (address := Address.of(written)).host in LOOPBACK:
                    yield address

    async def _proxy(self, client: ByteStream) -> None:
        request = await ProxyRequest.read(client)
        to = Address.of(request.target)
        if any(admits(written, to) for written in self._allowed()):
            await self._outside.carry(client, request, to)
        else:
            if to.host not in self._accounts.start_up_hosts():
                self._refuse(to)
            await answer(client, "403 Forbidden", f"this run is hermetic, and may not reach {to}")

    async def _note_refusals(self, refusals: socket.socket) -> NoReturn:
        """A closed port of the run's loopback matters if the machine's own has a server there."""
        closed: set[int] = set()
        with refusals:
            while True:
                await anyio.wait_readable(refusals)
                port = refused_port(refusals.recv(64))
                if port not in closed and len(closed) < MOST_REFUSED:
                    closed.add(port)
                    if port in _ports_in_use():
                        self._refuse(Address("127.0.0.1", port))

    def _refuse(self, address: Address) -> None:
        name = self._log.redactor.text(one_line(str(address), 300))
        if name not in self._refused and len(self._refused) < MOST_REFUSED:
            self._refused.append(name)
            if len(self._refused) <= _MOST_NOTICES:
                way = "`allow` would admit it, and a `setup` may download from anywhere"
                self._log.notice("host-refused", f"{name} was refused; {way}")


def admits(written: str, to: Address) -> bool:
    """`written` is a URL, or a host that may have a wildcard. With no port it means the web's."""
    try:
        allowed = Address.of(written)
    except ValueError:
        return False
    has_a_port = "://" in written or written.endswith(f":{allowed.port}")
    is_here = allowed.host in LOOPBACK and to.host in LOOPBACK
    same_host = is_here or fnmatchcase(to.host, allowed.host)
    return same_host and to.port in ((allowed.port,) if has_a_port else _WEB_PORTS)


def _ports_in_use() -> set[int]:
    sockets = psutil.net_connections("tcp")
    return {each.laddr[1] for each in sockets if each.laddr and each.status == psutil.CONN_LISTEN}


async def _sockets_inside(reaper: Reaper, ports: list[int]) -> list[socket.socket]:
    # Once it has run a job, the reaper is surely in its namespace.
    await reaper.output_of(Command(["/bin/sh", "-c", ":"], {}, Path("/")), 60)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        inside = [str(each.pid) for each in reaper.processes()[:1]]
        argv = own_command("runner.sandbox.netns", *inside, *map(str, ports))
        done = await anyio.run_process(argv, stdin=theirs.fileno(), env={}, check=False)
        if done.returncode:
            said = one_line(decode(done.stderr).strip().rpartition("\n")[2], 300)
            hint = "take `hermetic` out, or set CELLRUN_WITHOUT=bubblewrap to have it in part"
            raise UserError(f"the run's own network could not be set up: {said}", hint)
        return [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, len(ports) + 1)[1]]


async def _forward(to: Address, client: ByteStream) -> None:
    async with await anyio.connect_tcp(to.host, to.port) as server:
        await splice(client, server)


async def _serve(listener: socket.socket, handle: Callable[[ByteStream], Awaitable[None]]) -> None:
    async def handle_and_close(client: ByteStream) -> None:
        async with client:
            with contextlib.suppress(*FAILURES):
                await handle(client)

    async with await SocketListener.from_socket(listener) as accepting:
        await accepting.serve(handle_and_close)
