"""Gemini CLI's command line, with the two options that cellrun adds to it."""

from collections.abc import Sequence

from runner.harness.arguments import Syntax

EFFORT = "--effort"
"""The CLI has only settings for how much a model thinks."""
AUTO = "--auto"
"""The CLI has no mode in which a model approves, so this runs as `--yolo`."""

SYNTAX = Syntax(
    takes_one=(
        *("--model", "-m", "--prompt", "-p", "--prompt-interactive", "-i", "--approval-mode"),
        *("--policy", "--admin-policy", "--allowed-mcp-server-names", "--allowed-tools"),
        *("--extensions", "-e", "--session-file", "--session-id", "--delete-session"),
        *("--include-directories", "--output-format", "-o", EFFORT),
    ),
    may_take_one=("--resume", "-r", "--worktree", "-w"),
)


def for_the_cli(args: Sequence[str]) -> list[str]:
    args = SYNTAX.replacing(args, lambda it: it.name == EFFORT, (), 0)
    if "--" in args:  # The CLI ignores all that follows it.
        at = args.index("--")
        args[at:] = [f" {word}" if word.startswith("-") else word for word in args[at + 1 :]]
    unasked = ["--yolo"] if AUTO in SYNTAX.split(args)[0] else []
    return SYNTAX.replacing(args, lambda it: it.name == AUTO, unasked, 0)


def with_value(option: str, value: str) -> list[str]:
    return [f"{option}={value}"] if value.startswith("-") else [option, value]
