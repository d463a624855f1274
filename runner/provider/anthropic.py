"""Anthropic, and as much of its Messages API as a rehearsal needs."""

import json
import time
from collections.abc import Mapping

from runner.provider.base import Provider
from runner.provider.dialect import Json, ModelReply, ModelRequest, Refusal, Used

_MID_TURN = "The user sent a new message while you were working"
_LONGEST_COMMAND_MS = 600_000
_ERRORS = {
    "429": (429, "rate_limit_error", "scripted rate limit"),
    "401": (401, "authentication_error", "invalid x-api-key"),
    "529": (529, "overloaded_error", "Overloaded"),
    "plan-limit": (429, "rate_limit_error", "scripted plan limit"),
    "billing": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
}


class Messages:
    route = "v1/messages"

    def tools(self, body: Json) -> list[Json]:
        return list(body.get("tools", ()))

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest:
        said: list[str] = []
        for message in body.get("messages", ()):
            if message["role"] == "assistant":
                said.clear()
                continue
            for text in _texts(message["content"]):
                is_reminder = message["role"] == "system" or text.startswith("<system-reminder>")
                if _MID_TURN in text or not is_reminder:
                    said.append(text)
        wants_a_title = "title" in json.dumps(body.get("output_config", {}).get("format"))
        return ModelRequest("\n".join(said) or None, wants_a_title and not body.get("tools"))

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        usage = {"input_tokens": used.input, "cache_read_input_tokens": used.cache_read}
        message: Json = {"id": f"msg_{name}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": body["model"], "usage": usage | {"output_tokens": 1}}
        block: Json = {"type": "text", "text": ""}
        delta: Json = {"type": "text_delta", "text": reply.text or "(nothing)"}
        ending: Json = {"stop_reason": "end_turn", "stop_sequence": None}
        if call := _tool_call(body, reply):
            block = {"type": "tool_use", "id": f"toolu_{name}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
            ending["stop_reason"] = "tool_use"
            if body.get("safeguards"):
                # In auto mode, a call without this verdict stalls the seat.
                verdicts = {block["id"]: {"type": "evaluated", "outcome": "not_flagged"}}
                status = {"type": "available", "tool_uses": verdicts}
                ending["safeguard_results"] = [{"type": "dangerous_tool_use", "status": status}]
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": used.output}},
            {"type": "message_stop"},
        ]

    def refusal(self, kind: str) -> Refusal:
        status, error, message = _ERRORS[kind]
        limit = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": str(int(time.time()) + 3600),
        }
        body = {"type": "error", "error": {"type": error, "message": message}}
        return Refusal(status, body, limit if kind == "plan-limit" else {})


class Anthropic(Provider):
    name = "anthropic"
    variables = "ANTHROPIC_*"
    key_variables = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
    url_variable = "ANTHROPIC_BASE_URL"
    dialect = Messages()


def _tool_call(body: Json, reply: ModelReply) -> tuple[str, object] | None:
    if reply.command:
        return "Bash", {"command": reply.command, "timeout": _LONGEST_COMMAND_MS}
    # `--json-schema` asks for the answer as a call of this tool.
    if any(tool.get("name") == "StructuredOutput" for tool in body.get("tools", ())):
        try:
            return "StructuredOutput", dict(json.loads(reply.text))
        except (ValueError, TypeError):
            return None
    return None


def _texts(content: str | list[Json]) -> list[str]:
    if isinstance(content, str):
        return [content]
    results = [str(block.get("content")) for block in content if block["type"] == "tool_result"]
    texts = [block["text"] for block in content if block["type"] == "text"]
    return texts + [text for text in results if _MID_TURN in text]
