"""Creates the checkout's .venv and installs one requirements file into it, with uv or else pip."""

import compileall
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def main(requirements: str) -> int:
    # Two first runs at once take turns, and the second finds nothing left to install.
    fcntl.flock(os.open(ROOT, os.O_RDONLY), fcntl.LOCK_EX)
    print(f"Setting up {VENV} from {requirements} (first use only)...", flush=True)
    python, wanted = str(VENV / "bin/python"), str(ROOT / requirements)
    uv = shutil.which("uv")
    with_uv = [
        [uv, "venv", "-q", "--allow-existing", "--python", sys.executable, str(VENV)],
        [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, "-r", wanted],
    ]
    with_pip = [
        [sys.executable, "-m", "venv", str(VENV)],
        [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", wanted],
    ]
    if not ((uv and succeed(with_uv)) or succeed(with_pip)):
        print(
            "error: the set-up failed; on Debian, `apt install python3-venv` may be what it lacks"
        )
        return 1
    compileall.compile_dir(ROOT / "runner", quiet=2)
    for name in {requirements, "requirements.txt"}:
        (VENV / f"{name}.installed").touch()
    return 0


def succeed(commands: list[list[str]]) -> bool:
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            print(done.stdout, done.stderr, sep="")
            return False
    return True


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
