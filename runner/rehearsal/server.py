"""The scripted model server, as a program: `PARTS LOG`. It prints its port, on loopback.

A request under `/<name>/` is answered by the part in `PARTS/<name>.json`. Replies are streamed, and
their usage comes late, as a real provider's does. Each reply's usage is appended to LOG as it
begins, so that a receipt can be checked against what was served. Beside LOG, `requests/<name>.json`
holds the last request of each launch's own turns, which shows all that its model was told.
"""

import contextlib
import json
import os
import re
import threading
import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from runner.provider.dialect import (
    Detour,
    Dialect,
    HttpError,
    Json,
    ModelRequest,
    Purpose,
    Used,
    plan_use_at,
)
from runner.provider.table import DIALECTS
from runner.rehearsal.model import ScriptedModel
from runner.util.files import write_atomic
from runner.util.loopback import Handler, LoopbackServer


def main(args: list[str]) -> int:
    return Server(Path(args[0]), Path(args[1]), ModelHandler).announce_and_serve()


class Server(LoopbackServer):
    def __init__(self, parts: Path, log: Path, handler: type[Handler]) -> None:
        super().__init__(handler)
        self.parts = parts
        self.models: dict[str, ScriptedModel] = {}
        self._log = log
        self._failures: Counter[tuple[str, bool]] = Counter()
        self._lock = threading.Lock()

    def fails(self, model: ScriptedModel, request: ModelRequest, part: Json) -> bool:
        """One-shot launches share their count of failures, so that a second try can pass."""
        failure, player = part["failure"], (part["owner"], part["one_shot"])
        with self._lock:
            left = failure and self._failures[player] != failure["times"]
            due = bool(left and model.may_fail(request, failure))
            self._failures[player] += due
        return due

    def note(self, part: Json, request: ModelRequest, used: Used, more: Json) -> None:
        is_side = request.purpose not in (Purpose.TURN, Purpose.SUB_AGENT)
        row = {"owner": part["owner"], "harness": part["harness"], "side": is_side}
        row |= {"purpose": request.purpose.name.lower(), **asdict(used), **more}
        with self._lock, self._log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(row) + "\n")

    def keep(self, name: str, body: Json) -> None:
        (folder := self._log.with_name("requests")).mkdir(exist_ok=True)
        write_atomic(folder / f"{name}.json", json.dumps(body))


class ModelHandler(Handler):
    server: Server

    def do_GET(self) -> None:  # noqa: N802
        # 426 makes a CLI give up on WebSockets.
        self.respond(426 if self.headers.get("Upgrade") else 404, "{}")

    def do_POST(self) -> None:  # noqa: N802
        name, _, route = self.path.partition("?")[0].lstrip("/").partition("/")
        self.answer(name, route, self.rfile.read(int(self.headers.get("Content-Length", 0))))

    def answer(self, name: str, route: str, raw: bytes) -> None:
        file = self.server.parts / f"{name}.json"
        matches = ((it, found) for it in DIALECTS if (found := re.fullmatch(it.route, route)))
        dialect, found = next(matches, (None, None))
        if route.endswith("/count_tokens"):
            self.respond(200, json.dumps({"input_tokens": len(raw) // 4}))
        elif not (dialect and found and file.is_file()):
            self.respond(404, "{}")
        else:
            part, body = json.loads(file.read_bytes()), json.loads(raw) | found.groupdict()
            with contextlib.suppress(ConnectionError):  # A seat that is stopped hangs up.
                self._reply(dialect, name, part, body)

    def _reply(self, dialect: Dialect, name: str, part: Json, body: Json) -> None:
        request = dialect.read(body, {key.lower(): value for key, value in self.headers.items()})
        model = self.server.models.setdefault(name, ScriptedModel(part, dialect.acts))
        if request.purpose is Purpose.TURN:
            self.server.keep(name, body)
        used = Used(**{"cache_read": 0, **part["tokens"]}) if part["tokens"] else Used()
        (before, late), unique = model.delays(), os.urandom(8).hex()
        if self.server.fails(model, request, part):
            failure = part["failure"]
            events = dialect.failure(failure["kind"], body, used, unique)
            if isinstance(events, HttpError) and failure["until"]:
                headers = dialect.plan_headers(plan_use_at(failure["kind"]), failure["until"])
                events = replace(events, headers=headers)
        else:
            reply = model.reply(request, part)
            if reply.act is Detour.FILL_CONTEXT:
                used = replace(used, cache_read=dialect.full_context)
            events = dialect.events(body, reply, used, unique)
        if isinstance(events, HttpError):
            self.respond(events.status, json.dumps(events.body), events.headers)
            return
        if any(map(dialect.has_usage, events)):
            tools = [tool.get("name") or tool["type"] for tool in dialect.tools(body)]
            times = {"at": time.time(), "ends_at": time.time() + before + late}
            self.server.note(
                part, request, used, {"model": body.get("model"), "tools": tools, **times}
            )
        time.sleep(before)
        if not dialect.is_streamed(body):
            self.respond(200, json.dumps(events[0]))
            return
        self.begin(200, "text/event-stream", dialect.plan_headers(part["plan_use"]))
        for event in events:
            time.sleep(late if dialect.has_usage(event) else 0)
            self.wfile.write(dialect.frame(event).encode())
