"""What a call costs at list prices: the corpus's own, or those that genai-prices ships."""

import functools
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from runner.provider.base import ModelCall, Provider, TokenCount
from runner.provider.table import PROVIDERS

_ONE_CALL = 10_000
"""Tokens. A run's total, priced as one call, would fall in the tier for very long prompts."""
_BEDROCK = "aws"
"""Only Bedrock has model ids, and prices, of its own."""
_PREFIXES = {
    **{name: name for name in ("openrouter", "groq", "cerebras", "mistral")},
    "xai": "x-ai",
    "togetherai": "together",
    "fireworks-ai": "fireworks",
}
"""For each prefix that can only mean who serves a model, that seller's name in genai-prices.

`deepseek/` is not one: gateways name DeepSeek's models so too, at prices of their own.
"""
_DEARER_TIERS = ("priority", "fast", "ultrafast")
_DEARER_BY = 2
"""For a model whose price table does not list such a tier."""


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


FREE = Price(0, 0, 0, 0)


@dataclass(frozen=True)
class Cost:
    usd: float | None
    is_estimate: bool = False


class Prices:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        """The name of a free model may be a glob."""
        self._overrides = overrides
        self._known: dict[ModelCall, float | None] = {}

    def knows(self, model: str) -> bool:
        return self.of(ModelCall(model, time.time(), input=1)) is not None

    def of(self, call: ModelCall) -> float | None:
        """Dollars for its tokens on the day of the call, or None for a model without a price."""
        if call not in self._known:
            price = self.override(call.model)
            usd = _overridden(call, price) if price else _listed(call)
            if usd and is_dearer(call.tier) and usd == self.of(replace(call, tier=None)):
                usd *= _DEARER_BY
            self._known[call] = usd
        return self._known[call]

    def charge(self, call: ModelCall, provider: Provider) -> Cost:
        """What a request of a real CLI cost. Only a blank one has no figure at all."""
        own = self.override(call.model)
        if call.is_blank and own != FREE:
            return Cost(None)
        usd = self.of(call)
        if usd is None:
            model = _dearest_model(provider.name)
            guess = call.cli_usd or (self.of(replace(call, model=model)) if model else None)
            return Cost(guess, is_estimate=guess is not None)
        # Web searches and advisors show in nothing but the CLI's own figure.
        cli_knows_it = not own and provider.makes(call.model)
        return Cost(max(usd, call.cli_usd or 0) if cli_knows_it else usd)

    def today(self, tokens: TokenCount, model: str | None, tier: str | None = None) -> float | None:
        # Each call that was priced is remembered, so the time must not differ every time.
        usd, now = 0.0, time.time() // 60 * 60
        for kind, count in vars(tokens).items():
            fields: dict[str, Any] = {kind: _ONE_CALL, "tier": tier}
            call = ModelCall(model or "", now, **fields)
            if not model or (price := self.of(call)) is None:
                return None
            usd += price * count / _ONE_CALL
        return usd

    def override(self, model: str) -> Price | None:
        """The corpus's own price for it."""
        free = (it for name, it in self._overrides.items() if fnmatchcase(model, name))
        return self._overrides.get(model) or (FREE if FREE in free else None)


def is_dearer(tier: str | None) -> bool:
    return tier in _DEARER_TIERS


def _overridden(call: ModelCall, price: Price) -> float:
    return (
        call.input * price.input
        + call.cache_read * price.cache_read
        + (call.cache_write + call.cache_write_1h) * price.cache_write
        + call.output * price.output
    ) / 1_000_000


def _listed(call: ModelCall) -> float | None:
    from genai_prices import Usage, calc_price

    # genai-prices counts cached tokens as a part of the input, and picks a tier by that sum.
    usage = Usage(
        input_tokens=call.prompt_tokens,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=call.cache_write + call.cache_write_1h,
        cache_write_1h_tokens=call.cache_write_1h,
        output_tokens=call.output,
    )
    for seller, model in _listings(call.model):
        try:
            price = calc_price(
                usage,
                model,
                provider_id=seller,
                genai_request_timestamp=datetime.fromtimestamp(call.at, UTC),
                price_context={"service_tier": call.tier, "speed": call.tier} if call.tier else {},
            )
        except LookupError:
            continue
        return float(price.total_price)
    return None


def _listings(model: str) -> list[tuple[str, str]]:
    """Whose price list to look in, and under what name. `local/x` never gets its maker's price."""
    prefix, slash, rest = model.partition("/")
    if slash and prefix in _PREFIXES:
        return [(_PREFIXES[prefix], rest)]
    named = _BEDROCK if prefix.startswith(("arn:", "bedrock")) else prefix
    makers = (it.name for it in PROVIDERS if it.makes(model) or not it.resells)
    return [(seller, model) for seller in (*makers, _BEDROCK) if not slash or seller == named]


@functools.cache
def _dearest_model(provider: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    def usual_call(model: str) -> float:
        return _listed(ModelCall(model, time.time(), input=_ONE_CALL, output=_ONE_CALL // 10)) or 0

    models = (it for each in get_snapshot().providers if each.id == provider for it in each.models)
    return max((model.id for model in models), key=usual_call, default=None)


def sum_usd(amounts: Iterable[float | None]) -> float | None:
    """None if any amount is unknown."""
    listed = list(amounts)
    return None if None in listed else round(sum(filter(None, listed)), 8)
