"""The receiver of the CLIs' telemetry (OTLP logs, as JSON), as a program.

It prints its port, and then a line for each request or incident posted to `/<harness>/<key>/`.
Records also carry prompts and the user's email address; nothing else of them leaves this process.
"""

import contextlib
import json
import threading
from collections.abc import Iterator

from runner.harness.session import ODD_ROW, Row, row_in
from runner.harness.table import HARNESSES
from runner.util import codec
from runner.util.loopback import Handler, LoopbackServer

_LARGEST_EXPORT = 64 << 20


def main(_: list[str]) -> int:
    return _Receiver().announce_and_serve()


class _Receiver(LoopbackServer):
    def __init__(self) -> None:
        super().__init__(_Handler)
        self._lock = threading.Lock()
        self._seen: set[int] = set()

    def take(self, harness: str, key: str, export: Row) -> None:
        for record in _records(export):
            with contextlib.suppress(*ODD_ROW):
                pairs = ((it["key"], it["value"].values()) for it in record["attributes"])
                attributes = {name: value for name, values in pairs for value in values}
                if news := HARNESSES[harness].session.read_telemetry(attributes):
                    line = {"key": key, type(news).__name__: codec.encode(news)}
                    self._print_once(hash(json.dumps([key, record])), line)

    def _print_once(self, identity: int, line: Row) -> None:
        """An exporter that gets no answer in time sends its records again."""
        with self._lock:
            if identity not in self._seen:
                self._seen.add(identity)
                print(json.dumps(line), flush=True)


class _Handler(Handler):
    server: _Receiver

    def do_POST(self) -> None:  # noqa: N802
        try:
            _, harness, key, *_ = self.path.split("/")
            body = self._body()
            if not self.path.endswith(("/traces", "/metrics")):
                self.server.take(harness, key, row_in(body))
        except ODD_ROW:
            self.respond(400, "{}")
        else:
            self.respond(200, "{}")

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read(int(self.headers["Content-Length"]), _LARGEST_EXPORT)
        body = bytearray()
        while size := int(self.rfile.readline(80), 16):
            body += self._read(size, _LARGEST_EXPORT - len(body))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _read(self, size: int, most: int) -> bytes:
        if not 0 < size <= most:
            raise ValueError(size)
        return self.rfile.read(size)


def _records(export: Row) -> Iterator[Row]:
    for resource in export["resourceLogs"]:
        for scope in resource.get("scopeLogs", ()):
            yield from scope.get("logRecords", ())
