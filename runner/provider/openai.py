"""OpenAI, and as much of its Responses API as a rehearsal needs."""

import json
import re
import time
from collections.abc import Mapping

from runner.provider import plain_tools
from runner.provider.base import Provider
from runner.provider.dialect import (
    SUBTASK,
    WINDOW_MINUTES,
    Detour,
    Dialect,
    HttpError,
    Json,
    ModelReply,
    ModelRequest,
    Purpose,
    Used,
    plan_use_at,
    reset_time,
)

_LONGEST_WAIT_MS = 30_000
_NOT_THE_USERS = ("# AGENTS.md instructions", "<environment_context>")
ERRORS = {
    "429": (429, "rate_limit_exceeded"),
    "401": (401, "invalid_api_key"),
    "529": (529, "server_error"),
    "plan-limit": (429, "usage_limit_reached"),
    "weekly-limit": (429, "usage_limit_reached"),
    "billing": (429, "insufficient_quota"),
    "spend-cap": (429, "project_spend_limit_exceeded"),
    "no-such-model": (404, "model_not_found"),
}
_FAILED_STREAMS = {"overloaded": "server_is_overloaded", "refusal": "cyber_policy"}
_ESCALATED = {"cmd": "true", "sandbox_permissions": "require_escalated", "justification": "May I?"}
_ACTS: dict[Detour, Json] = {
    Detour.FILL_CONTEXT: {"name": "exec_command", "arguments": json.dumps({"cmd": "true"})},
    Detour.ASK_PERMISSION: {"name": "exec_command", "arguments": json.dumps(_ESCALATED)},
    Detour.SUB_AGENT: {
        "namespace": "collaboration",
        "name": "spawn_agent",
        "arguments": json.dumps({"task_name": "look", "message": SUBTASK}),
    },
    Detour.ASK_QUESTION: {
        "name": "request_user_input_async",
        "arguments": json.dumps({"questions": [{"title": "May I?"}]}),
    },
}


class Responses(Dialect):
    route = "v1/responses"
    usage_event = "response.completed"
    acts: Mapping[Detour, object] = _ACTS
    full_context = 270_000

    def tools(self, body: Json) -> list[Json]:
        """Codex offers its tools as an item of the input, in namespaces, and inside `exec`."""
        offers = [body, *(item for item in body.get("input", ()) if "tools" in item)]
        groups = [tool for offer in offers for tool in offer.get("tools", ())]
        tools = [tool for group in groups for tool in group.get("tools", [group])]
        wrapped = re.findall(
            r"(?m)^### `(\w+)`", "\n".join(it.get("description", "") for it in tools)
        )
        return [*tools, *({"name": name} for name in wrapped)]

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest:
        said: list[str] = []
        running = None
        for item in body.get("input", ()):
            ran = '"cmd"' in item.get("arguments", "") or '"command"' in item.get("arguments", "")
            if ran or item.get("role") == "assistant":
                said.clear()
            elif item.get("role") == "user":
                texts = [part.get("text", "") for part in item["content"]]
                said += [text for text in texts if not text.startswith(_NOT_THE_USERS)]
            elif item.get("type") == "function_call_output":
                status = str(item["output"]).partition("Output:")[0]
                found = re.search(r"running with session ID (\d+)", status)
                running = int(found[1]) if found else None
        about = json.loads(headers.get("x-codex-turn-metadata", "{}"))
        purposes = {
            Purpose.TITLE: about.get("thread_source") == "thread_title",
            Purpose.COMPACTION: about.get("request_kind") == "compaction",
            Purpose.SUB_AGENT: about.get("thread_source") == "subagent",
        }
        purpose = next((each for each, holds in purposes.items() if holds), None)
        prompt = "\n".join(said)
        return ModelRequest(prompt or None, purpose or plain_tools.purpose_of(prompt), running)

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        item = self._item(body, reply, name)
        usage = {
            "input_tokens": used.input + used.cache_read,
            "input_tokens_details": {"cached_tokens": used.cache_read},
            "output_tokens": used.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": used.input + used.cache_read + used.output,
        }
        begun = {"id": f"resp_{name}", "created_at": int(time.time()), "model": body.get("model")}
        place = {"output_index": 0, "item_id": item["id"]}
        text = [{"type": "response.output_text.delta", **place, "delta": reply.text}]
        empty: Json = {"content": []} if "content" in item else {}
        return [
            {"type": "response.created", "response": begun},
            {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
            *(text if "content" in item else ()),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
        ]

    def _item(self, body: Json, reply: ModelReply, name: str) -> Json:
        tools = self.tools(body)
        # Codex has the provider compact a conversation. Other CLIs ask for a summary, with no tool.
        if reply.purpose is Purpose.COMPACTION and tools:
            return {"type": "compaction", "id": f"cmp_{name}", "encrypted_content": name}
        if call := _function_call(reply, tools):
            ids = {"id": f"fc_{name}", "call_id": f"call_{name}"}
            return {"type": "function_call", "status": "completed", **ids, **call}
        content = [{"type": "output_text", "text": reply.text}]
        return {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": content}

    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        message = {"message": f"scripted {kind}"}
        if code := _FAILED_STREAMS.get(kind):
            response = {"id": f"resp_{name}", "error": {"code": code, **message}}
            return [{"type": "response.failed", "sequence_number": 0, "response": response}]
        status, code = ERRORS[kind]
        error = {"type": code, "code": code, **message}
        return HttpError(status, {"error": error}, self.plan_headers(plan_use_at(kind)))

    def plan_headers(
        self, used_percent: Mapping[str, int], reset: float | None = None
    ) -> dict[str, str]:
        return {
            f"x-codex-{rank}-{name}": str(value)
            for rank, window in zip(("primary", "secondary"), used_percent, strict=False)
            for name, value in (
                ("used-percent", used_percent[window]),
                ("window-minutes", WINDOW_MINUTES[window]),
                ("reset-at", reset_time(window, reset)),
            )
        }


class OpenAI(Provider):
    name = "openai"
    variables = ("OPENAI_*",)
    host = "api.openai.com"
    own_models = "gpt-"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    api_path = "/v1"


def _function_call(reply: ModelReply, tools: list[Json]) -> Json | None:
    if plain_tools.are_offered(tools):
        call = plain_tools.tool_call(reply, tools)
        return plain_tools.as_function(call) if call else None
    wait = {"yield_time_ms": _LONGEST_WAIT_MS}
    if reply.act:
        return _ACTS[reply.act]
    if reply.command:
        return {"name": "exec_command", "arguments": json.dumps({"cmd": reply.command, **wait})}
    if reply.wait_for is not None:
        poll = {"session_id": reply.wait_for, "chars": "", **wait}
        return {"name": "write_stdin", "arguments": json.dumps(poll)}
    return None
