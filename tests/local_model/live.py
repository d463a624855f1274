"""Serves the model and runs each cell live. It stops early if its standard input closes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

from runner.util.python import own_command
from tests.local_model.fetch import SetupError
from tests.local_model.places import HERE
from tests.local_model.server import serving

CELLS = ("local-claude", "local-codex")
KEY = "invented-key-for-a-local-server"
INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def main(program: Path, model: Path, cache: Path) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    # The runs go into a copy, so that they never enter this repository's ledger.
    corpus = cache / "corpus"
    shutil.rmtree(corpus, ignore_errors=True)
    shutil.copytree(HERE / "corpus", corpus)
    try:
        with serving(program, model, cache / "llama-server.log") as url:
            receipts = [evaluate(cell, corpus, url) for cell in CELLS]
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(*map(summary, receipts), f"runs: {corpus / '.eval-runs'}", sep="\n")
    return 0 if all(receipt["verdict"] == "PASS" for receipt in receipts) else 1


def stop_when_input_closes() -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)


def evaluate(cell: str, corpus: Path, url: str) -> dict:
    logins = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": KEY,
    }
    run = subprocess.Popen(
        own_command("runner.cli", "eval", cell, "--json"),
        cwd=corpus,
        env=os.environ | logins,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    try:
        receipt, _ = run.communicate()
    except KeyboardInterrupt:
        run.terminate()  # Not a kill: cellrun has seats to stop.
        run.communicate()
        raise
    if not receipt:
        raise SetupError(f"`cellrun eval {cell}` exited {run.returncode} with no receipt")
    return json.loads(receipt)


def summary(receipt: dict) -> str:
    usage = receipt["usage"]
    line = (
        f"{receipt['cell']}: {receipt['verdict']} in {receipt['duration_seconds']:.0f} s, "
        f"{sum(usage[kind] for kind in INPUT_KINDS):,} tokens in, {usage['output_tokens']:,} out"
    )
    return line if receipt["verdict"] == "PASS" else f"{line} ({receipt['detail']})"


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
