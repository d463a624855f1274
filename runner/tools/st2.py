"""The `st2` command."""

from runner import __version__
from runner.tools.verbs import Group, dispatch

ST2 = Group(
    "The message bus for a team of agents. You are $ST_AGENT, and the bus is at $CATALOG.",
    {
        "message": "runner.tools.message:MESSAGE",
        "status": "runner.tools.presence:STATUS",
        "agents": "runner.tools.presence:AGENTS",
        "context": "runner.tools.context:CONTEXT",
        "resource": "runner.tools.resource:RESOURCE",
        "ding": "runner.tools.ding:DING",
        "validate": "runner.tools.inspection:VALIDATE",
        "ls": "runner.tools.inspection:LS",
        "up": "runner.tools.supervision:UP",
        "down": "runner.tools.supervision:DOWN",
        "doctor": "runner.tools.inspection:DOCTOR",
        "hooks": "runner.tools.hooks:HOOKS",
        "env": "runner.tools.forwarding:ENV",
        "pty": "runner.tools.forwarding:PTY",
        "shell": "runner.tools.forwarding:SHELL",
        "eval": "runner.tools.forwarding:EVAL",
    },
    aliases={"ping": "ding"},
)


def main(args: list[str]) -> int:
    if args in (["--version"], ["-V"]):
        print(f"st2 (cellrun {__version__})")
        return 0
    return dispatch("st2", ST2, args, anywhere="--catalog", prefix="Error: ", usage_exit=2)
