"""Claude Code's three accounts of what it used: telemetry, transcript rows and totals at exit."""

import re
import time

from runner.harness.session import Incident, Row, count
from runner.provider.base import SIDE, ModelCall, special_tier

_SIDE_SOURCES = re.compile(r"title|compact|suggestion|summary|web_search|web_fetch|auto_mode")


def read_telemetry(record: Row) -> ModelCall | Incident | None:
    match record:
        case {"event.name": "api_refusal", "model": str(model)}:
            return refusal(model, record.get("category"))
        case {"event.name": "api_request", "model": str(model)}:
            source = str(record.get("query_source"))
            is_side = not source.startswith("agent") and _SIDE_SOURCES.search(source)
            for_an_hour = count(record, "cache_creation_1h_tokens")
            return ModelCall(
                model.partition("[")[0],
                time.time(),
                input=count(record, "input_tokens"),
                cache_read=count(record, "cache_read_tokens"),
                cache_write=max(0, count(record, "cache_creation_tokens") - for_an_hour),
                cache_write_1h=for_an_hour,
                output=count(record, "output_tokens"),
                tier=special_tier(record.get("speed")),
                cli_usd=count(record, "cost_usd_micros") / 1e6 or None,
                thread=SIDE if is_side else "",
            )
    return None


def refusal(model: str, category: object) -> Incident:
    return Incident("refusal", f"{model} refused a request{f' ({category})' if category else ''}")


def row_call(model: str, at: float, usage: Row) -> ModelCall:
    written = count(usage, "cache_creation_input_tokens")
    for_an_hour = min(
        written, count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
    )
    return ModelCall(
        model,
        at,
        input=count(usage, "input_tokens"),
        cache_read=count(usage, "cache_read_input_tokens"),
        cache_write=written - for_an_hour,
        cache_write_1h=for_an_hour,
        output=count(usage, "output_tokens"),
        tier=special_tier(usage.get("speed")),
    )


def remainder(model: str, at: float, total: Row, rows: list[ModelCall]) -> ModelCall:
    """What a model's totals hold beyond the rows of the same sessions."""
    model = model.partition("[")[0]  # The totals name a long context as `model[1m]`.
    seen = [it for it in rows if it.model.startswith(model) or model.startswith(it.model)]
    written = sum(call.cache_write + call.cache_write_1h for call in seen)
    return ModelCall(
        model,
        at,
        input=max(0, count(total, "inputTokens") - sum(call.input for call in seen)),
        cache_read=max(0, count(total, "cacheReadInputTokens") - sum(c.cache_read for c in seen)),
        cache_write=max(0, count(total, "cacheCreationInputTokens") - written),
        output=max(0, count(total, "outputTokens") - sum(call.output for call in seen)),
        thread=SIDE,
    )
