"""The scripted model's side of a CLI that offers the same plain tools in every dialect.

OpenCode and pi do: their shell tool is `bash`, whoever serves the model.
"""

import json
from collections.abc import Iterable

from runner.provider.dialect import SUBTASK, Detour, Json, ModelReply, Purpose

_SHELL = "bash"
_LONGEST_COMMAND_MS = 600_000
_NOTHING = (_SHELL, {"command": "true"})
ACTS: dict[Detour, tuple[str, Json]] = {
    Detour.FILL_CONTEXT: _NOTHING,
    Detour.SUB_AGENT: (
        "task",
        {"description": "Look", "prompt": SUBTASK, "subagent_type": "general"},
    ),
    # OpenCode asks before a command leaves the workspace.
    Detour.ASK_PERMISSION: (_SHELL, {"command": "cd /usr && true"}),
}
_OPENINGS = {
    "Generate a title for this conversation": Purpose.TITLE,
    "Here is the conversation so far:": Purpose.COMPACTION,
    SUBTASK: Purpose.SUB_AGENT,
}


def are_offered(tools: Iterable[Json]) -> bool:
    return any(tool.get("name") == _SHELL for tool in tools)


def purpose_of(prompt: str) -> Purpose:
    return next((it for words, it in _OPENINGS.items() if prompt.startswith(words)), Purpose.TURN)


def tool_call(reply: ModelReply, tools: Iterable[Json]) -> tuple[str, Json] | None:
    """An act for which the CLI offers no tool becomes a command that does nothing."""
    if reply.act:
        call = ACTS.get(reply.act, _NOTHING)
        return call if any(tool.get("name") == call[0] for tool in tools) else _NOTHING
    if reply.command:
        return _SHELL, {"command": reply.command, "timeout": _LONGEST_COMMAND_MS}
    return None


def as_function(call: tuple[str, Json]) -> Json:
    return {"name": call[0], "arguments": json.dumps(call[1])}
