"""As much of the chat-completions API as a rehearsal needs."""

import json
from collections.abc import Mapping

from runner.provider.dialect import (
    SUBTASK,
    Detour,
    Dialect,
    HttpError,
    Json,
    ModelReply,
    ModelRequest,
    Purpose,
    Used,
)

_CHOICES = [{"label": label, "description": label} for label in ("Yes", "No")]
_ACTS: dict[Detour, tuple[str, Json]] = {
    Detour.FILL_CONTEXT: ("bash", {"command": "true"}),
    Detour.SUB_AGENT: (
        "task",
        {"description": "Look", "prompt": SUBTASK, "subagent_type": "general"},
    ),
    Detour.ASK_QUESTION: (
        "question",
        {"questions": [{"question": "May I?", "header": "Leave", "options": _CHOICES}]},
    ),
}
_ERRORS = {
    "429": (429, "rate_limit_exceeded"),
    "401": (401, "invalid_api_key"),
    "529": (529, "server_error"),
    "plan-limit": (429, "usage_limit_reached"),
    "weekly-limit": (429, "usage_limit_reached"),
    "billing": (429, "insufficient_quota"),
    "spend-cap": (429, "project_spend_limit_exceeded"),
    "no-such-model": (404, "model_not_found"),
}
_END: Json = {}


class ChatCompletions(Dialect):
    route = "v1/chat/completions"
    acts: Mapping[Detour, object] = _ACTS
    full_context = 990_000

    def tools(self, body: Json) -> list[Json]:
        return [tool["function"] for tool in body.get("tools", ())]

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest:
        said: list[str] = []
        for message in body.get("messages", ()):
            if message["role"] == "assistant":
                said.clear()
            elif message["role"] == "user":
                content = message["content"]
                parts = [{"text": content}] if isinstance(content, str) else content
                said += [part["text"] for part in parts if "text" in part]
        prompt = "\n".join(said)
        return ModelRequest(prompt or None, Purpose.SUB_AGENT if SUBTASK in said else Purpose.TURN)

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        call = ("bash", {"command": reply.command}) if reply.command else None
        if not (call := _ACTS[reply.act] if reply.act else call):
            return _chunks(body, {"content": reply.text}, "stop", used, name)
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        calls = [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]
        return _chunks(body, {"tool_calls": calls}, "tool_calls", used, name)

    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        if kind == "refusal":
            return _chunks(body, {"content": ""}, "content_filter", used, name)
        status, code = _ERRORS.get(kind, (None, "server_is_overloaded"))
        answer = {"error": {"type": code, "code": code, "message": f"scripted {kind}"}}
        return HttpError(status, answer) if status else [answer, _END]

    def has_usage(self, event: Json) -> bool:
        return "usage" in event

    def frame(self, event: Json) -> str:
        return f"data: {json.dumps(event) if event else '[DONE]'}\n\n"


def _chunks(body: Json, delta: Json, finish: str, used: Used, name: str) -> list[Json]:
    chunk = {"id": f"chatcmpl-{name}", "object": "chat.completion.chunk", "model": body["model"]}
    usage = {
        "prompt_tokens": used.input + used.cache_read,
        "prompt_tokens_details": {"cached_tokens": used.cache_read},
        "completion_tokens": used.output,
        "total_tokens": used.input + used.cache_read + used.output,
    }
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        chunk | {"choices": [], "usage": usage},
        _END,
    ]
