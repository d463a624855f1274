"""The `cellrun` command: a module for each subcommand, to read flags, call down and print."""

import sys

_FORWARDED = ("st2", "pty")


def main(args: list[str] | None = None) -> int:
    args = sys.argv[1:] if args is None else args
    if args and args[0] in _FORWARDED:
        code: int = __import__(f"runner.tools.{args[0]}", fromlist=["main"]).main(args[1:])
        return code
    try:
        from runner.cli.group import run

        return run(args)
    except KeyboardInterrupt:
        return 130
