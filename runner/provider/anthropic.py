"""Anthropic, and as much of its Messages API as a rehearsal needs."""

import json
from collections.abc import Mapping

from runner.provider import plain_tools
from runner.provider.base import Provider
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
    plan_use_at,
    reset_time,
)

_MID_TURN = "The user sent a new message while you were working"
_LONGEST_COMMAND_MS = 600_000
_SPEND_CAP = "You have reached your specified API usage limits."
_WINDOWS = {"five-hour": ("5h", "five_hour"), "weekly": ("7d", "seven_day")}
_LIMIT = "anthropic-ratelimit-unified"
_CHOICES = [{"label": label, "description": label} for label in ("Yes", "No")]
_ACTS: dict[Detour, tuple[str, Json]] = {
    Detour.FILL_CONTEXT: ("Bash", {"command": "true"}),
    Detour.SUB_AGENT: (
        "Agent",
        {"description": "Look", "prompt": SUBTASK, "subagent_type": "general-purpose"},
    ),
    Detour.SEARCH: ("WebSearch", {"query": "rehearsal"}),
    # Claude Code asks about this one even when permissions are bypassed.
    Detour.ASK_PERMISSION: ("Bash", {"command": 'empty=$(mktemp -d) && rm -rf "$empty"/*'}),
    Detour.ASK_QUESTION: (
        "AskUserQuestion",
        {"questions": [{"question": "May I?", "header": "Leave", "options": _CHOICES}]},
    ),
    Detour.PLAN_MODE: ("EnterPlanMode", {}),
    Detour.WAKE_UP: ("CronCreate", {"cron": "0 0 1 1 *", "prompt": "Look again."}),
}
_ERRORS = {
    "429": (429, "rate_limit_error", "scripted rate limit"),
    "401": (401, "authentication_error", "invalid x-api-key"),
    "529": (529, "overloaded_error", "Overloaded"),
    "plan-limit": (429, "rate_limit_error", "scripted plan limit"),
    "weekly-limit": (429, "rate_limit_error", "scripted weekly limit"),
    "no-such-model": (404, "not_found_error", "model: scripted"),
    "spend-cap": (400, "invalid_request_error", _SPEND_CAP),
    "billing": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
}


class Messages(Dialect):
    route = "v1/messages"
    usage_event = "message_delta"
    acts: Mapping[Detour, object] = _ACTS
    full_context = 990_000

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
        prompt, tools = "\n".join(said), self.tools(body)
        wants_a_title = "title" in json.dumps(body.get("output_config", {}).get("format"))
        purposes = {
            Purpose.TITLE: wants_a_title and not tools,
            Purpose.COMPACTION: "Respond with TEXT ONLY" in prompt,
            Purpose.SEARCH: any(tool.get("type", "").startswith("web_search") for tool in tools),
            Purpose.SUB_AGENT: "x-claude-code-agent-id" in headers,
        }
        purpose = next((each for each, holds in purposes.items() if holds), None)
        return ModelRequest(prompt or None, purpose or plain_tools.purpose_of(prompt))

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        usage = {"input_tokens": used.input, "cache_read_input_tokens": used.cache_read}
        message: Json = {"id": f"msg_{name}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": body["model"], "usage": usage | {"output_tokens": min(1, used.output)}}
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
        total: Json = {"output_tokens": used.output}
        if reply.purpose is Purpose.SEARCH:
            total["server_tool_use"] = {"web_search_requests": 1}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": total},
            {"type": "message_stop"},
        ]

    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        start, *_, ending, stop = self.events(body, ModelReply(), used, name)
        if kind == "refusal":
            details = {"type": "refusal", "category": "cyber", "explanation": None}
            ending["delta"] |= {"stop_reason": "refusal", "stop_details": details}
            return [start, ending, stop]
        status, error, message = _ERRORS["529" if kind == "overloaded" else kind]
        answer = {"type": "error", "error": {"type": error, "message": message}}
        if kind == "overloaded":
            return [answer]
        return HttpError(status, answer, self.plan_headers(plan_use_at(kind)))

    def plan_headers(
        self, used_percent: Mapping[str, int], reset: float | None = None
    ) -> dict[str, str]:
        headers = {"status": "allowed"} if used_percent else {}
        for window, percent in used_percent.items():
            (short, claim), at = _WINDOWS[window], str(reset_time(window, reset))
            headers |= {f"{short}-utilization": str(percent / 100), f"{short}-reset": at}
            if percent >= 100:
                headers |= {"status": "rejected", "representative-claim": claim, "reset": at}
        return {f"{_LIMIT}-{name}": value for name, value in headers.items()}


class Anthropic(Provider):
    name = "anthropic"
    variables = ("ANTHROPIC_*",)
    host = "api.anthropic.com"
    own_models = "claude-"
    key_variables = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
    url_variable = "ANTHROPIC_BASE_URL"


def _tool_call(body: Json, reply: ModelReply) -> tuple[str, object] | None:
    if plain_tools.are_offered(tools := body.get("tools", ())):
        return plain_tools.tool_call(reply, tools)
    if reply.act:
        return _ACTS[reply.act]
    if reply.command:
        return "Bash", {"command": reply.command, "timeout": _LONGEST_COMMAND_MS}
    # `--json-schema` asks for the answer as a call of this tool.
    if any(tool.get("name") == "StructuredOutput" for tool in tools):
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
