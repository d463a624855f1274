"""Each CLI as a grader: one prompt on stdin, one answer in a file, and no tools."""

from __future__ import annotations

import shlex

ANSWER = "answer.txt"

# No setting takes away the tools that Codex's list of models gives a model, so it gets a new list.
_MODELS_WITHOUT_TOOLS = (
    "codex debug models --bundled </dev/null | sed -E "
    """'s/"(tool_mode|multi_agent_version|apply_patch_tool_type)": *"[^"]*"/"\\1":null/g'"""
    " >models.json"
)
_CODEX_FEATURES = (
    *("shell_tool", "unified_exec", "multi_agent", "view_image", "goals", "sleep_tool"),
    *("image_generation", "tool_suggest"),
)
_CODEX_SETTINGS = (
    *(f"features.{name}=false" for name in _CODEX_FEATURES),
    *(f"tools.{name}.enabled=false" for name in ("update_plan", "experimental_request_user_input")),
    'web_search="disabled"',
    'model_catalog_json="models.json"',
)


def grader_command(harness: str, model: str, effort: str | None) -> str:
    """One line of shell that leaves the answer in `ANSWER`, in the folder that it runs in."""
    if harness == "claude":
        words = ["claude", "-p", "--model", model, *(("--effort", effort) if effort else ())]
        return f"{shlex.join([*words, '--tools', '', '--strict-mcp-config'])} >{ANSWER}"
    settings = [*_CODEX_SETTINGS, *([f'model_reasoning_effort="{effort}"'] if effort else [])]
    words = ["codex", "exec", "--model", model, "--skip-git-repo-check", "--sandbox", "read-only"]
    words += [word for setting in settings for word in ("-c", setting)]
    return f"{_MODELS_WITHOUT_TOOLS}; {shlex.join([*words, '-o', ANSWER, '-'])}"
