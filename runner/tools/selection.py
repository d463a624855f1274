"""Which bus, host and actor an `st2` command means, and how it prints."""

import os
import sys

from runner.bus.box import Box
from runner.bus.directory import Directory, local_host, state_home
from runner.bus.message import LARGEST_MESSAGE
from runner.bus.names import checked_id
from runner.tools.verbs import Args, Option, UsageError
from runner.util.errors import UserError
from runner.util.text import printable

CATALOG = Option("--catalog PATH", "The catalog (default: $CATALOG)")
HOST = Option("--host HOST", "The host name that declared agents default to")
ROOT = Option("--root PATH", "The same as --catalog")
COMMON = (Option("--as ID", "Act as this agent (default: $ST_AGENT)"), CATALOG, ROOT, HOST)


def root(args: Args, positional: str | None = None) -> str:
    args.exclusive("--root", "--catalog")
    flagged = args.get("--root") or args.get("--catalog")
    if positional and flagged:
        raise UsageError("give the catalog once: as an argument or with --catalog")
    named = positional or flagged or os.environ.get("CATALOG")
    return os.path.abspath(named or os.path.join(state_home(), "st2/default/catalog"))


def host(args: Args) -> str:
    return args.get("--host") or local_host()


def directory(args: Args, positional: str | None = None) -> Directory:
    return Directory(root(args, positional), host(args))


def actor(args: Args) -> str:
    if not (agent := args.get("--as") or os.environ.get("ST_AGENT")):
        raise UserError("no acting identity: pass --as or set $ST_AGENT")
    return checked_id(agent)


def box(args: Args, words_after_id: int = 0) -> Box:
    """The box of the optional first word, or else the actor's own."""
    return directory(args).box(args.words[0] if len(args.words) > words_after_id else actor(args))


def read_input(instead: str) -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError(f"nothing was piped to standard input: {instead}")
    if len(data := sys.stdin.buffer.read(LARGEST_MESSAGE + 1)) > LARGEST_MESSAGE:
        raise UserError(f"the input is over the limit of {LARGEST_MESSAGE >> 20} MiB")
    return data


def show(text: str) -> None:
    """Print another agent's text: exactly into a pipe, and harmlessly onto a terminal."""
    sys.stdout.flush()
    safe = printable(text) if sys.stdout.isatty() else text
    sys.stdout.buffer.write(safe.encode(errors="replace"))


def labelled(fields: dict[str, str | None], width: int) -> str:
    return "".join(f"{key + ':':<{width}}{value}\n" for key, value in fields.items() if value)
