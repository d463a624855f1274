"""The `st2` command."""

from runner import __version__
from runner.tools.verbs import Group, dispatch

ST2 = Group(
    "The message bus for a team of agents. You are $ST_AGENT, and the bus is at $CATALOG.",
    {
        "message": "runner.tools.message:MESSAGE",
        "status": "runner.tools.presence:status",
        "agents": "runner.tools.presence:agents",
        "context": "runner.tools.context:CONTEXT",
        "resource": "runner.tools.resource:RESOURCE",
        "ding": "runner.tools.ding:ding",
        "validate": "runner.tools.inspection:validate",
        "ls": "runner.tools.inspection:ls",
        "up": "runner.tools.supervision:up",
        "down": "runner.tools.supervision:down",
        "doctor": "runner.tools.inspection:doctor",
        "tasks": "runner.tools.inspection:tasks",
        "agent": "runner.tools.editing:AGENT",
        "rename": "runner.tools.editing:rename",
        "describe": "runner.tools.editing:describe",
        "hooks": "runner.tools.hooks:HOOKS",
        "env": "runner.tools.forwarding:env",
        "pty": "runner.tools.forwarding:pty",
        "shell": "runner.tools.forwarding:shell",
        "eval": "runner.tools.forwarding:evaluate",
    },
    ping="ding",
)
_BY_HAND = "edit the declarations, and check them with `st2 validate`"
_REFUSED = {
    **{f"agent {name}": _BY_HAND for name in ("digest", "publish")},
    **{f"catalog {name}": _BY_HAND for name in ("snapshot", "diff", "apply", "bootstrap")},
    "catalog": _BY_HAND,
}


def main(args: list[str]) -> int:
    if args in (["--version"], ["-V"]):
        print(f"st2 (cellrun {__version__})")
        return 0
    return dispatch(
        "st2", ST2, args, anywhere="--catalog", prefix="Error: ", usage_exit=2, refused=_REFUSED
    )
