"""`st2 ding`."""

from runner.tools import selection
from runner.tools.verbs import Args, Option, verb


@verb(
    "[PTY_ID]",
    Option("--identity ID", "Whose inbox to watch (default: $ST_AGENT)"),
    Option("--interval MS", "How often to check that the terminal is alive (default: 1000)"),
    *selection.COMMON,
)
def ding(args: Args) -> None:
    """Type a notice into a terminal for each new message. In an eval this is done for you."""
    import anyio

    from runner.ding.sidecar import run_sidecar

    identity = args.get("--identity") or selection.actor(args)
    terminal = args.words[0] if args.words else identity
    interval = max(args.number("--interval") or 1000, 10) / 1000
    anyio.run(run_sidecar, selection.directory(args).box(identity), terminal, interval)
