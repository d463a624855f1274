"""OpenCode's two accounts of what it used: the providers' replies, and its own finished steps."""

from dataclasses import replace

from runner.harness.session import Row, count
from runner.provider.base import ModelCall, special_tier
from runner.provider.table import PROVIDERS

_FAST_TIERS = {"openai": "priority", "anthropic": "fast"}


def served_as(model: str) -> tuple[str, str | None]:
    """The name under which a model is counted and priced, and the tier that its name asks for.

    Only a maker's own service loses its prefix: `local/gpt-oss` is not OpenAI's to price.
    """
    provider, _, name = model.partition("/")
    if provider in _FAST_TIERS and name.endswith("-fast"):
        return name.removesuffix("-fast"), _FAST_TIERS[provider]
    return name if any(provider == it.name for it in PROVIDERS) else model, None


def replied_call(row: Row, usage: Row) -> ModelCall:
    """`usage` is in the words of whichever API served the request."""
    call = replace(_blank(row), tier=special_tier(row.get("tier")))
    if "promptTokenCount" in usage:
        cached, thoughts = (
            count(usage, "cachedContentTokenCount"),
            count(usage, "thoughtsTokenCount"),
        )
        fresh = max(0, count(usage, "promptTokenCount") - cached)
        output = count(usage, "candidatesTokenCount") + thoughts
        return replace(call, input=fresh, cache_read=cached, output=output, reasoning=thoughts)
    if "prompt_tokens" in usage:
        return _as_openai_counts(call, usage, "prompt_tokens", "completion_tokens")
    if "input_tokens_details" in usage:
        return _as_openai_counts(call, usage, "input_tokens", "output_tokens")
    for_an_hour = count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
    return replace(
        call,
        input=count(usage, "input_tokens"),
        cache_read=count(usage, "cache_read_input_tokens"),
        cache_write=max(0, count(usage, "cache_creation_input_tokens") - for_an_hour),
        cache_write_1h=for_an_hour,
        output=count(usage, "output_tokens"),
    )


def step_call(row: Row) -> ModelCall:
    """OpenCode counts reasoning apart from the output."""
    tokens = row["tokens"]
    return replace(
        _blank(row),
        input=count(tokens, "input"),
        cache_read=count(tokens["cache"], "read"),
        cache_write=count(tokens["cache"], "write"),
        output=count(tokens, "output") + count(tokens, "reasoning"),
        reasoning=count(tokens, "reasoning"),
    )


def _blank(row: Row) -> ModelCall:
    model, tier = served_as(row.get("model") or "unknown")
    return ModelCall(model, float(row["at"]), tier=tier, thread=str(row["session"]))


def _as_openai_counts(call: ModelCall, usage: Row, given: str, made: str) -> ModelCall:
    """The cached tokens are a part of the input."""
    details = usage.get(f"{given}_details") or {}
    cached, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
    return replace(
        call,
        input=max(0, count(usage, given) - cached - written),
        cache_read=cached,
        cache_write=written,
        output=count(usage, made),
        reasoning=count(usage.get(f"{made}_details") or {}, "reasoning_tokens"),
    )
