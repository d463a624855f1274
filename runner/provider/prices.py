"""What a call costs at list prices: the corpus's own, or those that genai-prices ships."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from runner.provider.base import ModelCall, TokenCount
from runner.provider.table import PROVIDERS

_ONE_CALL = 10_000
"""Tokens. A run's total, priced as one call, would fall in the tier for very long prompts."""


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class Prices:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides
        self._known: dict[ModelCall, float | None] = {}

    def knows(self, model: str) -> bool:
        return self.of(ModelCall(model, time.time(), input=1)) is not None

    def of(self, call: ModelCall) -> float | None:
        """Dollars on the day of the call, or None for a model without a price."""
        if call not in self._known:
            price = self._overrides.get(call.model)
            self._known[call] = _overridden(call, price) if price else _listed(call)
        return self._known[call]

    def today(self, tokens: TokenCount, model: str | None) -> float | None:
        # Each call that was priced is remembered, so the time must not differ every time.
        usd, now = 0.0, time.time() // 60 * 60
        for kind, count in vars(tokens).items():
            if not model or (price := self.of(ModelCall(model, now, **{kind: _ONE_CALL}))) is None:
                return None
            usd += price * count / _ONE_CALL
        return usd


def _overridden(call: ModelCall, price: Price) -> float:
    return (
        call.input * price.input
        + call.cache_read * price.cache_read
        + (call.cache_write + call.cache_write_1h) * price.cache_write
        + call.output * price.output
    ) / 1_000_000


def _listed(call: ModelCall) -> float | None:
    from genai_prices import Usage, calc_price

    written = call.cache_write + call.cache_write_1h
    # genai-prices counts cached tokens as a part of the input, and picks a tier by that sum.
    usage = Usage(
        input_tokens=call.input + call.cache_read + written,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=written,
        cache_write_1h_tokens=call.cache_write_1h,
        output_tokens=call.output,
    )
    when = datetime.fromtimestamp(call.at, UTC)
    for provider in PROVIDERS:
        try:
            price = calc_price(
                usage, call.model, provider_id=provider.name, genai_request_timestamp=when
            )
        except LookupError:
            continue
        return float(price.total_price)
    return None


def sum_usd(amounts: Iterable[float | None]) -> float | None:
    """None if any amount is unknown."""
    listed = list(amounts)
    return None if None in listed else round(sum(filter(None, listed)), 8)
