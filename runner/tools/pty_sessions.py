"""The `pty` verbs that start, label, end and join sessions."""

import os
import sys

from runner.terminal import client
from runner.terminal.attach import attach, follow
from runner.terminal.registry import RUNNING, Registry, TerminalRecord, is_terminal_id
from runner.tools.pty_root import ROOT, registry_for
from runner.tools.verbs import Args, Group, Option, UsageError, verb
from runner.util.errors import UserError
from runner.util.quickjson import dumps, loads

_ISOLATED = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR", "PTY_ROOT")
_LARGEST_PATCH = 1 << 20
_FORCE = Option("--force", "Even from inside another session")


@verb(
    "COMMAND...",
    Option("-d, --detach", "Do not attach to it"),
    Option("--id ID", "Its id (default: random)"),
    Option("--name NAME", "Its display name"),
    Option("--no-display-name", "Give it none"),
    Option("--cwd PATH", "Where it runs"),
    Option("--tag K=V", "A label. keep=true keeps its record after it exits. Repeatable"),
    Option("--env K=V", "A variable, also set on a restart. Repeatable"),
    Option("--unset-env NAME", "A variable that it never inherits. Repeatable"),
    Option("--isolate-env", "Inherit only the basic variables"),
    _FORCE,
    ROOT,
)
def run(args: Args) -> int:
    """Start a command in a new session.

    pty run -d --id build -- make test
    """
    args.exclusive("--name", "--no-display-name")
    registry, terminal = registry_for(args), args.get("--id") or os.urandom(4).hex()
    if not is_terminal_id(terminal):
        raise UserError(f"Invalid session id {terminal!r}: use letters, digits, `.`, `_` and `-`.")
    if not args.has("--detach"):
        _refuse_nesting(args)
    cwd = os.path.abspath(args.get("--cwd") or ".")
    usual_name = "-".join(os.path.basename(part) for part in (cwd, *args.words[:2]))
    record = {
        "id": terminal,
        "argv": args.words,
        "cwd": cwd,
        "name": None if args.has("--no-display-name") else args.get("--name") or usual_name,
        "tags": _pairs(args, "--tag"),
        "saved_env": _pairs(args, "--env"),
        "unset_env": args.all("--unset-env"),
    }
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in args.all("--unset-env")
        and (name in _ISOLATED or not args.has("--isolate-env"))
    }
    request: dict[str, object] = {"op": "run", "id": terminal, "record": record, "env": env}
    return _start(registry, request, "created", join=not args.has("--detach"))


@verb("REF", ROOT)
def kill(args: Args) -> None:
    """End a session, and keep its record."""
    registry = registry_for(args)
    record = registry.find(args.words[0])
    client.request(registry, {"op": "kill", "id": record.id})
    print(f'Session "{record.id}" killed.')


@verb("REF", ROOT)
def remove(args: Args) -> None:
    """Delete the record of a session that has ended."""
    registry = registry_for(args)
    record = registry.find(args.words[0])
    if record.status == RUNNING:
        raise UserError(f'Session "{record.id}" is still running.', "`pty kill` it first")
    registry.remove(record.id)
    print(f'Session "{record.id}" removed.')


@verb("REF", Option("-y, --yes", "Do not ask"), Option("--force", "Even if it is an agent"), ROOT)
def restart(args: Args) -> int:
    """End a session and start its command again."""
    registry = registry_for(args)
    record = registry.find(args.words[0])
    if record.tags.get("role") == "agent" and not args.has("--force"):
        message = f'Session "{record.id}" is an agent, and would lose its memory.'
        raise UserError(message, "add --force")
    question = f'Session "{record.id}" is running. Restart? [Y/n] '
    if record.status == RUNNING and not args.has("--yes") and not _agrees(question):
        return 0
    can_attach = sys.stdin is not None and sys.stdin.isatty() and "PTY_SESSION" not in os.environ
    return _start_again(registry, record, join=can_attach)


@verb(
    "REF",
    Option("--no-restart", "Fail if it has ended"),
    Option("-r, --auto-restart", "Restart it without asking if it has ended"),
    _FORCE,
    ROOT,
)
def attach_to(args: Args) -> int:
    """Join a session. Ctrl+\\ detaches."""
    args.exclusive("--no-restart", "--auto-restart")
    _refuse_nesting(args)
    registry = registry_for(args)
    record = registry.find(args.words[0])
    if record.status != RUNNING:
        if args.has("--no-restart"):
            raise UserError(f'Session "{record.id}" is not running (status: {record.status}).')
        print(f'Session "{record.id}" has {record.status}. It ran: {record.command}')
        if not args.has("--auto-restart") and not _agrees("Restart? [Y/n] "):
            return 0
        return _start_again(registry, record, join=True)
    return _join(registry, record.id)


@verb("", Option("--id ID", "The session"), ROOT)
def patch(args: Args) -> None:
    """Change a session's display name and tags, from JSON on standard input. null deletes.

    echo '{"displayName": "Build", "tags": {"old": null}}' | pty metadata patch --id build
    """
    registry, terminal = registry_for(args), args.require("--id")
    if not (record := registry.get(terminal)):
        raise UserError(f'Session "{terminal}" not found.')
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("pipe the patch to standard input")
    if len(data := sys.stdin.buffer.read(_LARGEST_PATCH + 1)) > _LARGEST_PATCH:
        raise UserError(f"The patch is over the limit of {_LARGEST_PATCH >> 20} MiB.")
    try:
        changes = loads(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise UserError(f"The patch is not valid JSON: {error}") from None
    before = record.to_row()
    record.relabel(changes)
    if record.status == RUNNING:
        client.request(registry, {"op": "relabel", "id": terminal, "changes": changes})
    else:
        registry.save(record)
    print(dumps({"changed": record.to_row() != before, "metadata": record.to_row()}))


METADATA = Group("Change how a session is listed.", {"patch": patch})


def _start_again(registry: Registry, record: TerminalRecord, *, join: bool) -> int:
    dropped = ("ST_AGENT", "ST_ROOT", *record.unset_env)
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    return _start(registry, {"op": "restart", "id": record.id, "env": env}, "restarted", join=join)


def _start(registry: Registry, request: dict[str, object], done: str, *, join: bool) -> int:
    """One request starts and attaches, or a quick command would be gone before the second."""
    wire, (_, screen) = client.open_with_host(registry, request | {"attach": join})
    print(f'Session "{request["id"]}" {done}.', flush=True)
    if join:
        return follow(wire, screen) or 0
    wire.close()
    return 0


def _join(registry: Registry, terminal: str) -> int:
    try:
        return attach(registry, terminal) or 0
    except client.NotRunningError:
        record = registry.get(terminal)
        print(registry.last_screen(terminal))
        return (record.exit_code or 0) if record else 0


def _agrees(question: str) -> bool:
    print(question, end="", flush=True)
    answer = b""
    # Byte by byte, so that what was typed ahead is left for the session.
    while (key := os.read(0, 1) if sys.stdin else b"") not in (b"", b"\n", b"\r"):
        answer += key
    return answer.strip().lower() not in (b"n", b"no")


def _refuse_nesting(args: Args) -> None:
    if (inside := os.environ.get("PTY_SESSION")) and not args.has("--force"):
        raise UserError(f'Already inside the session "{inside}". Add --force to attach anyway.')


def _pairs(args: Args, option: str) -> dict[str, str]:
    pairs = [value.partition("=") for value in args.all(option)]
    if not all(key and equals for key, equals, _ in pairs):
        raise UsageError(f"{option} takes KEY=VALUE")
    return {key: value for key, _, value in pairs}
