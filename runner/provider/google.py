"""Google, and as much of the Gemini API as a rehearsal needs."""

import json
import re
from collections.abc import Mapping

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
)

_CONTEXT = re.compile(r"(?s)<(session_context|hook_context)>.*?</\1>\s*")
_SHELL, _HAND_BACK = "run_shell_command", "complete_task"
_DETAIL = "type.googleapis.com/google.rpc."
_DAILY_QUOTA = {
    "@type": f"{_DETAIL}QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
}
_LONG_WAIT = {"@type": f"{_DETAIL}RetryInfo", "retryDelay": "120960s"}
_BAD_KEY = {"@type": f"{_DETAIL}ErrorInfo", "reason": "API_KEY_INVALID"}
_ERRORS: dict[str, tuple[int, str, str, list[Json]]] = {
    "429": (429, "RESOURCE_EXHAUSTED", "Too many requests.", []),
    "401": (400, "INVALID_ARGUMENT", "API key not valid.", [_BAD_KEY]),
    "529": (503, "UNAVAILABLE", "The model is overloaded.", []),
    "overloaded": (500, "INTERNAL", "An internal error has occurred.", []),
    "plan-limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your quota.", [_DAILY_QUOTA]),
    "weekly-limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your quota.", [_LONG_WAIT]),
    "billing": (429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted.", []),
    "spend-cap": (429, "RESOURCE_EXHAUSTED", "Your project has exceeded its spending cap.", []),
    "no-such-model": (404, "NOT_FOUND", "The model is not found.", []),
}
_QUESTION = {"question": "May I?", "header": "Leave", "type": "yesno"}
_ACTS: dict[Detour, Json] = {
    Detour.FILL_CONTEXT: {"name": _SHELL, "args": {"command": "true"}},
    Detour.ASK_PERMISSION: {"name": _SHELL, "args": {"command": 'rm -rf "$TMPDIR/nothing"'}},
    Detour.ASK_QUESTION: {"name": "ask_user", "args": {"questions": [_QUESTION]}},
    Detour.SEARCH: {"name": "google_web_search", "args": {"query": "rehearsal"}},
    Detour.SUB_AGENT: {
        "name": "invoke_agent",
        "args": {"agent_name": "generalist", "prompt": SUBTASK},
    },
}


class GenerateContent(Dialect):
    route = r"v1\w*/models/(?P<model>[^:]+):(?P<method>streamGenerateContent|generateContent)"
    usage_event = "usageMetadata"
    acts: Mapping[Detour, object] = _ACTS
    full_context = 600_000

    def tools(self, body: Json) -> list[Json]:
        """Google's own tools, such as its search, are each a key with no declaration."""
        return [
            tool
            for group in body.get("tools", ())
            for kind, declared in group.items()
            for tool in (declared if kind == "functionDeclarations" else [{"name": kind}])
        ]

    def read(self, body: Json, headers: Mapping[str, str]) -> ModelRequest:
        said: list[str] = []
        for content in body.get("contents", ()):
            if content.get("role") == "model":
                said.clear()
            else:
                said += [without_context(part.get("text", "")) for part in content["parts"]]
        offered = {tool["name"] for tool in self.tools(body)}
        purposes = {
            Purpose.SUB_AGENT: _HAND_BACK in offered,
            Purpose.SEARCH: "googleSearch" in offered,
            Purpose.TURN: self.is_streamed(body),
            Purpose.COMPACTION: "<state_snapshot>" in json.dumps(body.get("systemInstruction")),
        }
        purpose = next((each for each, holds in purposes.items() if holds), Purpose.TITLE)
        return ModelRequest("\n".join(filter(None, said)) or None, purpose)

    def events(self, body: Json, reply: ModelReply, used: Used, name: str) -> list[Json]:
        part: Json = {"text": reply.text}
        if schema := body.get("generationConfig", {}).get("responseJsonSchema"):
            part = {"text": json.dumps(_least(schema))}
        elif reply.purpose is Purpose.SUB_AGENT:
            result = {"result": {"response": reply.text}}
            part = {"functionCall": {"name": _HAND_BACK, "args": result}}
        elif reply.act:
            part = {"functionCall": _ACTS[reply.act]}
        elif reply.command:
            part = {"functionCall": {"name": _SHELL, "args": {"command": reply.command}}}
        if not self.is_streamed(body):
            return [_last_chunk(body, [part], "STOP", used)]
        return [_chunk(body, [part]), _last_chunk(body, [{"text": ""}], "STOP", used)]

    def failure(self, kind: str, body: Json, used: Used, name: str) -> HttpError | list[Json]:
        if kind == "refusal":
            return [_last_chunk(body, [], "SAFETY", used)]
        code, status, message, details = _ERRORS[kind]
        error = {"code": code, "message": f"{message} (scripted {kind})", "status": status}
        return HttpError(code, {"error": error | ({"details": details} if details else {})})

    def is_streamed(self, body: Json) -> bool:
        return bool(body["method"] == "streamGenerateContent")

    def has_usage(self, event: Json) -> bool:
        return self.usage_event in event

    def frame(self, event: Json) -> str:
        return f"data: {json.dumps(event)}\r\n\r\n"


def without_context(text: str) -> str:
    """Gemini CLI sends what it knows of the workspace, and what hooks say, as the user's words."""
    return _CONTEXT.sub("", text)


def _chunk(body: Json, parts: list[Json], **more: str) -> Json:
    candidate = {"content": {"role": "model", "parts": parts}, **more}
    return {"candidates": [candidate], "modelVersion": body["model"]}


def _last_chunk(body: Json, parts: list[Json], reason: str, used: Used) -> Json:
    usage = {
        "promptTokenCount": used.input + used.cache_read,
        "cachedContentTokenCount": used.cache_read,
        "candidatesTokenCount": used.output,
        "totalTokenCount": used.input + used.cache_read + used.output,
    }
    return _chunk(body, parts, finishReason=reason) | {"usageMetadata": usage}


def _least(schema: Json) -> object:
    """A value that fits, for the CLI's own questions: which model to use, whether it is looping."""
    kind = str(schema.get("type")).lower()
    if kind == "object":
        return {name: _least(inner) for name, inner in schema.get("properties", {}).items()}
    plain = {"string": "rehearsal", "boolean": False, "array": [], "integer": 1}
    return schema["enum"][0] if "enum" in schema else plain.get(kind, 0)


class Google(Provider):
    name = "google"
    host = "generativelanguage.googleapis.com"
    own_models = "gemini-"
    resells = True
    key_variables = ("GEMINI_API_KEY",)
    url_variable = "GOOGLE_GEMINI_BASE_URL"
