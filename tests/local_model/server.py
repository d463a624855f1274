"""llama-server, on a loopback port for as long as a `with` block lasts."""

import contextlib
import http.client
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from tests.local_model.fetch import SetupError
from tests.local_model.places import HERE

MODEL_NAME = "smollm2"  # As in corpus/.
_SECONDS_TO_LOAD = 120


@contextlib.contextmanager
def serving(program: Path, model: Path, log: Path) -> Iterator[str]:
    """Yields the server's URL once it has loaded the model."""
    port = _free_port()
    command = [
        *(program, "--model", model, "--alias", MODEL_NAME),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--jinja", "--chat-template-file", HERE / "chat.jinja"),
        *("--ctx-size", "8192", "--parallel", "1", "--temp", "0", "--n-predict", "128"),
        # Its threads spin while they wait for each other, which is very slow on a busy machine.
        *("--threads", "1"),
    ]
    with log.open("w") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _SECONDS_TO_LOAD
        while not _is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise SetupError(f"llama-server did not load the model; see {log}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()  # It has nothing to save.
        server.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as client:
        try:
            client.request("GET", "/health")
            return client.getresponse().status == 200
        except OSError:
            return False
