"""OpenAI, and as much of its Responses API as a rehearsal needs."""

import json
import re
import time
from collections.abc import Mapping

from runner.provider.base import Provider
from runner.provider.dialect import Json, ModelReply, ModelRequest, Refusal, Used

_LONGEST_WAIT_MS = 30_000
_NOT_THE_USERS = ("# AGENTS.md instructions", "<environment_context>")
_ERRORS = {
    "429": (429, "rate_limit_exceeded"),
    "401": (401, "invalid_api_key"),
    "529": (529, "server_error"),
    "plan-limit": (429, "usage_limit_reached"),
    "billing": (429, "insufficient_quota"),
}


class Responses:
    route = "v1/responses"

    def tools(self, body: Json) -> list[Json]:
        """Codex offers its tools as an item of the input, in namespaces."""
        offers = [body, *(item for item in body.get("input", ()) if "tools" in item)]
        groups = [tool for offer in offers for tool in offer.get("tools", ())]
        return [tool for group in groups for tool in group.get("tools", [group])]

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest:
        said: list[str] = []
        running = None
        for item in body.get("input", ()):
            if item.get("role") == "assistant" or '"cmd"' in item.get("arguments", ""):
                said.clear()
            elif item.get("role") == "user":
                texts = [part.get("text", "") for part in item["content"]]
                said += [text for text in texts if not text.startswith(_NOT_THE_USERS)]
            elif item.get("type") == "function_call_output":
                status = str(item["output"]).partition("Output:")[0]
                found = re.search(r"running with session ID (\d+)", status)
                running = int(found[1]) if found else None
        is_side = "thread_title" in headers.get("x-codex-turn-metadata", "")
        return ModelRequest("\n".join(said) or None, is_side, running)

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        item: Json = {"type": "function_call", "call_id": f"call_{name}"}
        wait = {"yield_time_ms": _LONGEST_WAIT_MS}
        if reply.command:
            call = {"cmd": reply.command, **wait}
            item |= {"name": "exec_command", "arguments": json.dumps(call)}
        elif reply.wait_for is not None:
            poll = {"session_id": reply.wait_for, "chars": "", **wait}
            item |= {"name": "write_stdin", "arguments": json.dumps(poll)}
        else:
            content = [{"type": "output_text", "text": reply.text}]
            item = {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": content}
        usage = {
            "input_tokens": used.input + used.cache_read,
            "input_tokens_details": {"cached_tokens": used.cache_read},
            "output_tokens": used.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": used.input + used.cache_read + used.output,
        }
        return [
            {"type": "response.created", "response": {"id": f"resp_{name}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
        ]

    def refusal(self, kind: str) -> Refusal:
        status, error = _ERRORS[kind]
        resets_at = int(time.time()) + 3600
        details: Json = {"type": error, "code": error, "message": f"scripted {kind}"}
        if kind != "plan-limit":
            return Refusal(status, {"error": details})
        limit = {
            "x-codex-primary-used-percent": "100",
            "x-codex-primary-window-minutes": "300",
            "x-codex-primary-reset-at": str(resets_at),
        }
        return Refusal(status, {"error": details | {"resets_at": resets_at}}, limit)


class OpenAI(Provider):
    name = "openai"
    variables = "OPENAI_*"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    api_path = "/v1"
    dialect = Responses()
