"""As much of the chat-completions API as a rehearsal needs."""

import json
from collections.abc import Mapping

from runner.provider import plain_tools
from runner.provider.dialect import (
    Detour,
    Dialect,
    HttpError,
    Json,
    ModelReply,
    ModelRequest,
    Used,
)
from runner.provider.openai import ERRORS

_END: Json = {}


class ChatCompletions(Dialect):
    route = "v1/chat/completions"
    acts: Mapping[Detour, object] = plain_tools.ACTS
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
        return ModelRequest(prompt or None, plain_tools.purpose_of(prompt))

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        if not (call := plain_tools.tool_call(reply, self.tools(body))):
            return _chunks(body, {"content": reply.text}, "stop", used, name)
        function = plain_tools.as_function(call)
        calls = [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]
        return _chunks(body, {"tool_calls": calls}, "tool_calls", used, name)

    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        if kind == "refusal":
            return _chunks(body, {"content": ""}, "content_filter", used, name)
        status, code = ERRORS.get(kind, (None, "server_is_overloaded"))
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
