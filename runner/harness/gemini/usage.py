"""Gemini CLI's two accounts of what it used: telemetry, and the rows of a transcript."""

from datetime import datetime

from runner.harness.session import FailedRequest, Incident, Row, count, row_time
from runner.provider.base import SIDE, ModelCall

MAIN, SUB_AGENT = "main", "subagent"
"""The threads. A session's id would not do, since it changes when the CLI switches models."""

_ROW_NAMES = ("input", "cached", "tool", "output", "thoughts")
_TELEMETRY_NAMES = tuple(
    f"{kind}_token_count" for kind in ("input", "cached_content", "tool", "output", "thoughts")
)
_LONGEST_ERROR = 8000


def read_telemetry(record: Row) -> ModelCall | FailedRequest | Incident | None:
    thread = str(record["role"]) if record.get("role") in (MAIN, SUB_AGENT) else SIDE
    match record.get("event.name"):
        case "gemini_cli.api_response":
            counts = [count(record, name) for name in _TELEMETRY_NAMES]
            return _call(str(record["model"]), _time_of(record), thread, counts)
        case "gemini_cli.api_error":
            status, said = count(record, "status_code"), str(record["error"])[:_LONGEST_ERROR]
            return FailedRequest(str(record["model"]), _time_of(record), thread, status, said)
        case "gemini_cli.chat.content_retry_failure":
            if (why := str(record["final_error_type"])).endswith("_BLOCKED"):
                return Incident("refusal", f"{record['model']} refused a request ({why})")
        case "gemini_cli.flash_fallback":
            return Incident("model-fallback", "the CLI fell back to another model")
    return None


def call_in(row: Row, model: str, thread: str) -> ModelCall:
    return _call(model, row_time(row), thread, [count(row["tokens"], it) for it in _ROW_NAMES])


def _time_of(record: Row) -> float:
    return datetime.fromisoformat(record["event.timestamp"]).timestamp()


def _call(model: str, at: float, thread: str, counts: list[int]) -> ModelCall:
    """Google counts cached tokens as a part of the input, and thoughts apart from the output."""
    given, cached, from_tools, output, thoughts = counts
    return ModelCall(
        model,
        at,
        input=max(0, given - cached) + from_tools,
        cache_read=cached,
        output=output + thoughts,
        reasoning=thoughts,
        thread=thread,
    )
