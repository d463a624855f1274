"""Starting the runner's own programs with the interpreter that runs it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import NoReturn

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def own_command(module: str, *args: str) -> list[str]:
    """The command line that calls `module.main(args)` in a bare interpreter."""
    return [
        os.path.abspath(sys.executable),
        "-I",
        "-S",
        os.path.join(PACKAGE, "entry.py"),
        module,
        *args,
    ]


def shim(module: str, *args: str) -> str:
    """A shell script that forwards to `module`. A shebang could not hold a path with a space."""
    import shlex

    return f'#!/bin/sh\nexec {shlex.join(own_command(module, *args))} "$@"\n'


def replace_process(argv: list[str], env: Mapping[str, str]) -> NoReturn:
    """Become another program, without the signals that Python ignores still ignored."""
    import signal

    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], argv, env)
