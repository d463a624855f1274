"""The scripted model server, as a program: `PARTS LOG`. It prints its port, on loopback.

A request under `/<name>/` is answered by the part in `PARTS/<name>.json`: each turn gets one shell
call of the part's script, and a one-shot launch gets its script's output. Each reply's usage is
appended to LOG, so that a receipt can be checked against what was served.
"""

import json
import os
import shlex
import threading
from collections import Counter
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from runner.provider.dialect import Dialect, Json, ModelReply, ModelRequest, Refusal, Used
from runner.provider.table import PROVIDERS
from runner.rehearsal.one_shot import scripted_answer
from runner.rehearsal.player import traced

_DIALECTS = {each.dialect.route: each.dialect for each in PROVIDERS}


def main(args: list[str]) -> int:
    with Server(Path(args[0]), Path(args[1])) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever(poll_interval=3600)
    return 0


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, parts: Path, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.parts = parts
        self._log = log
        self._lock = threading.Lock()
        self._turns: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()

    def refuses(self, name: str, failure: Json | None, request: ModelRequest) -> bool:
        if request.is_side or not request.prompt or request.running is not None:
            return False
        with self._lock:
            due = failure is not None and self._turns[name] >= failure["after"]
            if failure and due and self._refusals[name] != failure["times"]:
                self._refusals[name] += 1
                return True
            self._turns[name] += 1
        return False

    def note(self, part: Json, request: ModelRequest, used: Used, tools: list[str]) -> None:
        row = {"owner": part["owner"], "harness": part["harness"], "side": request.is_side}
        with self._lock, self._log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(row | asdict(used) | {"tools": tools}) + "\n")


def reply_to(request: ModelRequest, part: Json) -> ModelReply:
    if request.is_side:
        return ModelReply('{"title":"Rehearsal"}')
    if request.running is not None:
        return ModelReply(wait_for=request.running)
    if request.prompt and part["one_shot"]:
        return ModelReply(scripted_answer(part["script"], request.prompt, part["env"], part["cwd"]))
    if request.prompt and part["script"]:
        words = traced(part["script"], part["env"].get("TMPDIR", "/tmp"))
        return ModelReply(command=f"{shlex.join(words)} </dev/null")
    return ModelReply("Standing by.")


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        # 426 makes a CLI give up on WebSockets.
        self._refuse(Refusal(426 if self.headers.get("Upgrade") else 404, {}))

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, _, route = self.path.partition("?")[0].lstrip("/").partition("/")
        file = self.server.parts / f"{name}.json"
        if route.endswith("/count_tokens"):
            self._respond(200, "application/json", json.dumps({"input_tokens": len(raw) // 4}))
        elif route not in _DIALECTS or not file.is_file():
            self._refuse(Refusal(404, {}))
        else:
            self._answer(_DIALECTS[route], name, json.loads(file.read_bytes()), json.loads(raw))

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, dialect: Dialect, name: str, part: Json, body: Json) -> None:
        request = dialect.read(body, {key.lower(): value for key, value in self.headers.items()})
        if self.server.refuses(name, part["failure"], request):
            self._refuse(dialect.refusal(part["failure"]["kind"]))
            return
        used = Used(**{"cache_read": 0, **part["tokens"]}) if part["tokens"] else Used()
        events = dialect.events(body, reply_to(request, part), used, os.urandom(8).hex())
        tools = [tool.get("name") or tool["type"] for tool in dialect.tools(body)]
        self.server.note(part, request, used, tools)
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self._respond(200, "text/event-stream", stream)

    def _refuse(self, refusal: Refusal) -> None:
        body = json.dumps(refusal.body)
        self._respond(refusal.status, "application/json", body, **refusal.headers)

    def _respond(self, status: int, kind: str, text: str, /, **headers: str) -> None:
        data = text.encode()
        self.send_response(status)
        headers |= {"Content-Type": kind, "Content-Length": str(len(data))}
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(data)
