"""Each CLI as a grader: one prompt on stdin, one answer in a file, and no tools."""

from __future__ import annotations

import shlex

ANSWER = "answer.txt"

_CODEX_TOOLS = ("shell_tool", "unified_exec", "multi_agent")


def grader_command(harness: str, model: str, effort: str | None) -> str:
    """A shell command that leaves the answer in `ANSWER`, in the folder that it runs in."""
    if harness == "claude":
        words = ["claude", "-p", "--model", model, *(("--effort", effort) if effort else ())]
        return f"{shlex.join([*words, '--tools', '', '--strict-mcp-config'])} >{ANSWER}"
    settings = [f"features.{tool}=false" for tool in _CODEX_TOOLS] + ['web_search="disabled"']
    settings += [f'model_reasoning_effort="{effort}"'] if effort else []
    words = ["codex", "exec", "--model", model, "--skip-git-repo-check", "--sandbox", "read-only"]
    words += [word for setting in settings for word in ("-c", setting)]
    return shlex.join([*words, "-o", ANSWER, "-"])
