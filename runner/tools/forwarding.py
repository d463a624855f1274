"""`st2 env`, and the verbs that become another program."""

import os

from runner.spec.listing import CONFIG
from runner.tools import selection
from runner.tools.selection import CATALOG
from runner.tools.verbs import Args, verb
from runner.util.errors import UserError
from runner.util.python import own_command, replace_process


def variables(root: str) -> dict[str, str]:
    pty_root = os.path.join(root, "pty")
    if os.path.isfile(os.path.join(root, CONFIG)):
        from pathlib import Path

        from runner.spec.discovery import configured_pty_root

        pty_root = str(configured_pty_root(Path(root)))
    return {"CATALOG": root, "ST_ROOT": root, "PTY_ROOT": pty_root}


@verb("[PATH]", CATALOG)
def env(args: Args) -> None:
    """Print the shell exports that select a catalog."""
    import shlex

    for name, value in variables(selection.root(args, next(iter(args.words), None))).items():
        print(f"export {name}={shlex.quote(value)}")


@verb("[ARGS...]", CATALOG)
def pty(args: Args) -> None:
    """Run `pty` on the catalog's terminals."""
    environment = os.environ | variables(selection.root(args))
    try:
        replace_process(["pty", *args.words], environment)
    except FileNotFoundError:
        replace_process(own_command("runner.tools.pty", *args.words), environment)


@verb("[ARGS...]", CATALOG)
def shell(args: Args) -> None:
    """Start $SHELL with the catalog selected."""
    program = os.environ.get("SHELL") or "/bin/sh"
    try:
        replace_process([program, *args.words], os.environ | variables(selection.root(args)))
    except OSError as error:
        raise UserError(f"cannot start {program}: {error.strerror}") from error


@verb("[ARGS...]")
def evaluate(args: Args) -> None:
    """Run a cell: the same as `cellrun eval`."""
    replace_process(own_command("runner.cli", "eval", *args.words), os.environ)
