"""Headless Chromium on local files, driven through its DevTools pipe."""

import itertools
import json
import os
import shutil
import subprocess

from tests.support import require, wait_for

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
)


class Browser:
    def __init__(self, lab):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        require(program, "Chromium")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        argv = [program, *_FLAGS, *as_root, f"--user-data-dir={lab.base / 'browser'}"]
        self._process = lab.popen(
            ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *argv],
            # Its own socket goes under TMPDIR, whose path must be short.
            env={"TMPDIR": "/tmp"},
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.events = []
        self._numbers, self._buffer, self._session = itertools.count(1), b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def open(self, path, *, width=1100, height=800, scheme="light"):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self.until(f"location.href === {json.dumps(path.as_uri())}")
        self.until("document.readyState === 'complete'")

    def value(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def until(self, expression):
        return wait_for(lambda: self.value(expression), expression)

    def text(self, selector):
        """What a reader sees of it: nothing that is folded or hidden."""
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def close(self):
        self._process.stdin.close()
        self._process.wait()

    def _receive(self):
        while b"\0" not in self._buffer:
            data = self._process.stdout.read1()
            assert data, "Chromium has gone"
            self._buffer += data
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)
