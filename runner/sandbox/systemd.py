"""systemd user scopes, which let a process outlive the unit that started it."""

import functools
import itertools
import os
import shutil
import subprocess

_TIME_FOR_A_TRIAL = 5.0
_numbers = itertools.count()


def in_scope(name: str, argv: list[str]) -> list[str]:
    """`argv` in a scope of its own, where scopes work. systemd-run becomes it, pid and all."""
    if not (wrapper := _wrapper()):
        return argv
    return [*wrapper, f"--unit={name}-{os.getpid()}-{next(_numbers)}.scope", "--", *argv]


@functools.cache
def _wrapper() -> list[str]:
    if not (os.environ.get("XDG_RUNTIME_DIR") and (program := shutil.which("systemd-run"))):
        return []
    basic = [program, "--user", "--scope", "--quiet", "--collect"]
    # A newer systemd would expand `$NAME` in the command, and an older one lacks the option.
    for wrapper in ([*basic, "--expand-environment=no"], basic):
        try:
            trial, nothing = [*wrapper, "--", "true"], subprocess.DEVNULL
            subprocess.check_output(trial, stdin=nothing, stderr=nothing, timeout=_TIME_FOR_A_TRIAL)
        except (OSError, subprocess.SubprocessError):
            continue
        return wrapper
    return []
