"""Which registry of terminals a `pty` command means."""

from runner.terminal.registry import Registry, default_root
from runner.tools.verbs import Args, Option

ROOT = Option("--root PATH", "The registry of terminals (default: $PTY_ROOT)")


def registry_for(args: Args) -> Registry:
    return Registry(args.get("--root") or default_root())
