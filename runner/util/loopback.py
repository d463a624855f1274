"""A small HTTP server on loopback, as a program that first prints its port."""

from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def begin(self, status: int, kind: str, headers: Mapping[str, str]) -> None:
        """The body ends when the connection does."""
        self.send_response(status)
        for name, value in {**headers, "Content-Type": kind}.items():
            self.send_header(name, value)
        self.end_headers()

    def respond(self, status: int, json: str, headers: Mapping[str, str] | None = None) -> None:
        data = json.encode()
        self.begin(
            status, "application/json", {**(headers or {}), "Content-Length": str(len(data))}
        )
        self.wfile.write(data)


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler: type[Handler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)

    def announce_and_serve(self) -> int:
        print(self.server_address[1], flush=True)
        self.serve_forever(poll_interval=3600)
        return 0
