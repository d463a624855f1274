"""Fetches what is missing, and then starts `live` with nothing of the user's but PATH."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from runner.sandbox.confine import loopback_only
from tests.local_model import fetch
from tests.local_model.places import CACHE, CLIS, ROOT


def main() -> int:
    argparse.ArgumentParser(
        prog="bin/try-local-model",
        description="Run one live cell with each real CLI against a small model on this machine.",
        epilog=f"Downloads and runs are kept in {CACHE}.",
    ).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        fetch.require_clis()
        with fetch.locked_cache():
            return run_apart(fetch.llama_server(), fetch.model())
    except fetch.SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def run_apart(server: Path, model: Path) -> int:
    if not (namespace := loopback_only()):
        print("warning: without bubblewrap, the CLIs can reach the network", file=sys.stderr)
    live = [sys.executable, "-m", "tests.local_model.live", server, model, CACHE]
    with tempfile.TemporaryDirectory(prefix="cellrun-home-") as home:
        path = f"{CLIS}:{os.environ.get('PATH', os.defpath)}"
        child = subprocess.Popen(
            [*namespace, *live],
            cwd=ROOT,
            env={"PATH": path, "HOME": home, "LANG": "C.UTF-8"},
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            return child.wait()
        finally:
            # bubblewrap passes no signal on, so `live` stops when this pipe closes.
            child.stdin.close()
            child.wait()


sys.exit(main())
