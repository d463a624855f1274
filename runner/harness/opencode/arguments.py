"""OpenCode's command line, with the options that cellrun adds to it."""

from runner.harness.arguments import Syntax

EFFORT = ("--effort", "--variant")
"""OpenCode has only the second, and only for `run`."""
MORE_FOLDERS = "--add-dir"
APPROVES_ALL = ("--auto", "--yolo", "--dangerously-skip-permissions")
READ_ONLY = "cellrun-read-only"
"""An agent that our settings define. OpenCode's own `plan` may run any command."""
NO_EFFORT = "default"
"""For a model that has no such setting."""

SYNTAX = Syntax(
    takes_one=(
        *("--model", "-m", "--session", "-s", "--prompt", "--agent", "--replay-limit", "--port"),
        *("--hostname", "--mdns-domain", "--log-level", "--command", "--format", "--title"),
        *("--attach", "--password", "-p", "--username", "-u", "--dir", *EFFORT, MORE_FOLDERS),
    ),
    takes_many=("--file", "-f", "--cors"),
)
