"""Carrying one connection's bytes to a server, directly or through the operator's own proxy."""

import base64
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from runner.cell.grammar.confinement import LOOPBACK
from runner.util.errors import UserError

FAILURES = (
    *(OSError, ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError),
    *(anyio.IncompleteRead, anyio.DelimiterNotFound),
)
"""What a peer that hangs up or talks nonsense raises."""

_LONGEST_HEAD = 64 << 10
_FOR_A_PROXY = (b"proxy-", b"connection:")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Address":
        """Raises ValueError if it names no host."""
        if not (parts := urlsplit(url if "://" in url else f"//{url}")).hostname:
            raise ValueError(url)
        return cls(
            parts.hostname.rstrip("."), parts.port or (80 if parts.scheme == "http" else 443)
        )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class ProxyRequest:
    method: str
    target: str
    headers: list[bytes]
    early: bytes
    """What the client sent after the head."""

    @classmethod
    async def read(cls, client: ByteStream) -> "ProxyRequest":
        buffered = BufferedByteReceiveStream(client)
        first, *headers = (await buffered.receive_until(b"\r\n\r\n", _LONGEST_HEAD)).split(b"\r\n")
        method, target, _ = first.decode("ascii").split(" ")
        return cls(method, target, headers, buffered.buffer)

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"


class Outside:
    """The operator's network."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        given = {name.lower(): it for name, it in sorted(environ.items()) if it}
        self._near = [it.strip().lstrip(".") for it in given.get("no_proxy", "").lower().split(",")]
        self._proxies = {
            is_tunnel: _proxy(url)
            for is_tunnel, name in ((True, "https_proxy"), (False, "http_proxy"))
            if (url := given.get(name) or given.get("all_proxy"))
        }

    async def carry(self, client: ByteStream, request: ProxyRequest, to: Address) -> None:
        """Nothing that passes is read, so TLS goes from end to end."""
        is_near = to.host in LOOPBACK or any(
            name == "*" or f".{to.host}".endswith(f".{name}") or name == str(to)
            for name in self._near
        )
        proxy = None if is_near else self._proxies.get(request.is_tunnel)
        first_hop = Address.of(proxy.geturl()) if proxy else to
        try:
            server = await anyio.connect_tcp(first_hop.host, first_hop.port)
        except OSError:
            await answer(client, "502 Bad Gateway", f"cellrun cannot reach {first_hop}")
            return
        async with server:
            if request.is_tunnel and not proxy:
                await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                await server.send(_head(request, proxy))
            if request.early:
                await server.send(request.early)
            await splice(client, server)


async def answer(client: ByteStream, status: str, text: str) -> None:
    head = f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(text) + 1}"
    await client.send(f"{head}\r\n\r\n{text}\n".encode())


async def splice(client: ByteStream, server: ByteStream) -> None:
    """Until the server has no more to say."""

    async def pump(source: ByteStream, sink: ByteStream) -> None:
        with contextlib.suppress(*FAILURES):
            async for data in source:
                await sink.send(data)
            await sink.send_eof()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pump, client, server)
        await pump(server, client)
        tasks.cancel_scope.cancel()


def _proxy(url: str) -> SplitResult:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and Address.of(parts.geturl()):
            return parts
    hint = "set HTTPS_PROXY and HTTP_PROXY to an http:// address, or unset them and ALL_PROXY"
    raise UserError("a hermetic run cannot go through the kind of proxy that you have set", hint)


def _head(request: ProxyRequest, proxy: SplitResult | None) -> bytes:
    target = request.target
    if not (proxy or request.is_tunnel):
        target = urlsplit(target)._replace(scheme="", netloc="").geturl() or "/"
    lines = [f"{request.method} {target} HTTP/1.1".encode()]
    lines += (line for line in request.headers if not line.lower().startswith(_FOR_A_PROXY))
    lines += [] if request.is_tunnel else [b"Connection: close"]
    if proxy and proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(login))
    return b"\r\n".join([*lines, b"", b""])
