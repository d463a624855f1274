"""A supervisor's connection to the pty host of its team."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import anyio

from runner.terminal.registry import TerminalRecord
from runner.util.aio.channel import Channel, Frame, Header


@dataclass(frozen=True)
class Started:
    terminal: str
    columns: int
    rows: int


@dataclass(frozen=True)
class Output:
    terminal: str
    data: bytes


@dataclass(frozen=True)
class Typed:
    """Someone who is attached pressed a key."""

    terminal: str


@dataclass(frozen=True)
class Exited:
    terminal: str
    code: int
    killed: bool
    restarting: bool


News = Started | Output | Typed | Exited


class HostError(Exception):
    """The host refused a request, or is gone."""


class HostLink:
    def __init__(self, channel: Channel) -> None:
        self.listening = anyio.Event()
        self._channel = channel
        self._numbers = itertools.count()
        self._waiting: dict[int, anyio.Event] = {}
        self._replies: dict[int, Frame] = {}
        self._gone = False

    async def listen(self, on_news: Callable[[News], None]) -> None:
        """Pass on the host's news, and its replies, until it is gone."""
        try:
            while frame := await self._channel.receive():
                match frame[0]:
                    case {"event": "output", "id": terminal}:
                        on_news(Output(terminal, frame[1]))
                    case {"event": "started", "id": terminal, "size": [columns, rows]}:
                        on_news(Started(terminal, columns, rows))
                    case {"event": "exited", "id": terminal} as news:
                        on_news(Exited(terminal, news["code"], news["killed"], news["restart"]))
                    case {"event": "typed", "id": terminal}:
                        on_news(Typed(terminal))
                    case {"event": "listening"}:
                        self.listening.set()
                    case {"reply": number} if number in self._waiting:
                        self._replies[number] = frame
                        self._waiting[number].set()
        finally:
            self._gone = True
            for event in self._waiting.values():
                event.set()

    async def run(self, record: TerminalRecord, env: dict[str, str]) -> None:
        """Start a seat. The host holds `env` in memory, for restarts."""
        await self._request({"op": "run", "record": vars(record), "env": env})

    async def type(self, terminal: str, text: str) -> None:
        await self._request({"op": "send", "id": terminal}, text.encode())

    async def screen(self, terminal: str, *, full: bool = False) -> str:
        """Plain text. A seat that has exited still has its last screen."""
        request = {"op": "peek", "id": terminal, "plain": True, "full": full}
        try:
            return (await self._request(request)).decode()
        except HostError:
            return ""

    async def sync(self) -> None:
        """Wait until all that the host has said so far has been heard."""
        await self._request({"op": "sync"})

    async def stop(self, spare: list[str]) -> None:
        """End every terminal but those spared, and whatever they started."""
        await self._request({"op": "stop", "spare": spare})

    async def _request(self, header: Header, payload: bytes = b"") -> bytes:
        number = next(self._numbers)
        answered = self._waiting[number] = anyio.Event()
        try:
            if not self._gone:
                await self._channel.send(header | {"number": number}, payload)
                await answered.wait()
        except OSError:
            pass
        finally:
            del self._waiting[number]
        reply, data = self._replies.pop(number, ({"error": "the pty host is gone"}, b""))
        if "error" in reply:
            raise HostError(reply["error"])
        return data
