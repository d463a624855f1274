"""Hands each request that a CLI's telemetry reports to the session that made it."""

import contextlib
import os

import anyio

from runner.harness.session import FailedRequest, Incident, Session, row_in
from runner.provider.base import ModelCall
from runner.run.launch.servers import Servers
from runner.util import codec


class Meter:
    """The receiver is a process of the run, so that it is on the same network as the CLIs."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._output: int | None = None
        self._unfinished = b""

    async def url_for(self, harness: str, session: Session, servers: Servers) -> str:
        """Nobody else on the machine can guess it."""
        port, self._output = await servers.start("runner.run.launch.receiver")
        self._sessions[key := os.urandom(12).hex()] = session
        return f"http://127.0.0.1:{port}/{harness}/{key}/v1/logs"

    async def wait(self, seconds: float) -> None:
        """Until there is news, or for that long."""
        with anyio.move_on_after(seconds):
            if self._output is None:
                await anyio.sleep_forever()
            else:
                await anyio.wait_readable(self._output)

    def drain(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._output is not None:
                if not (data := os.read(self._output, 1 << 16)):
                    self._output = None  # The receiver is gone, and the transcripts must do.
                *lines, self._unfinished = (self._unfinished + data).split(b"\n")
                for line in lines:
                    self._deliver(line)

    def _deliver(self, line: bytes) -> None:
        match row_in(line):
            case {"key": key, "ModelCall": call} if key in self._sessions:
                self._sessions[key].metered.append(codec.decode(ModelCall, call))
            case {"key": key, "FailedRequest": fields} if key in self._sessions:
                self._sessions[key].failed_requests.append(codec.decode(FailedRequest, fields))
            case {"key": key, "Incident": fields} if key in self._sessions:
                incident = codec.decode(Incident, fields)
                self._sessions[key].note(incident.kind, incident.text)
