"""Finds or fetches llama.cpp and the model. Nothing else here uses the network."""

import contextlib
import fcntl
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.local_model.places import CACHE, CLIS, HERE

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class SetupError(Exception):
    """Something is missing, and the message says how to get it."""


def require_clis() -> None:
    if not all((CLIS / name).exists() for name in ("claude", "codex")):
        raise SetupError(
            "the tested claude and codex are not installed; "
            "run `npm install --no-package-lock` in tests/clis"
        )


@contextlib.contextmanager
def locked_cache() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((CACHE / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another try-local-model is using {CACHE}; wait for it") from None
        except OSError as error:
            raise SetupError(f"cannot use {CACHE}: {error.strerror}; set XDG_CACHE_HOME") from None
        yield


def llama_server() -> Path:
    if on_path := shutil.which("llama-server"):
        return Path(on_path).absolute()
    prefix = CACHE / "llama.cpp"
    server, stamp = prefix / "bin/llama-server", prefix / "installed"
    if stamp.exists():
        return server
    if not shutil.which("micromamba"):
        raise SetupError(
            "llama-server is not on PATH; install llama.cpp (`brew install llama.cpp`, or "
            "`conda install -c conda-forge llama.cpp`), or install micromamba and try again"
        )
    shutil.rmtree(prefix, ignore_errors=True)
    packages = CACHE / "micromamba"
    create = ["micromamba", "create", "--yes", "--quiet", "-r", packages, "-p", prefix]
    wanted = ["--override-channels", "-c", "conda-forge", "llama.cpp=*=cpu*"]
    _step("Installing llama.cpp from conda-forge", [*create, *wanted])
    shutil.rmtree(packages, ignore_errors=True)
    stamp.touch()
    return server


def model() -> Path:
    gguf = CACHE / f"{MODEL.partition('/')[2]}.gguf"
    if not gguf.exists():
        python, downloads = CACHE / "venv/bin/python", CACHE / "downloads"
        _step(
            "Installing the converter's libraries",
            [sys.executable, "-m", "venv", CACHE / "venv"],
            [python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"],
        )
        _step(
            f"Downloading and converting {MODEL}",
            [python, "-I", HERE / "convert.py", MODEL, downloads, gguf],
        )
        shutil.rmtree(downloads)
    return gguf


def _step(what: str, *commands: list[str | Path]) -> None:
    print(f"{what} (first use only)...", file=sys.stderr)
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            last_lines = "\n".join((done.stdout + done.stderr).splitlines()[-8:])
            raise SetupError(f"that step failed, and its output ended with:\n{last_lines}")
