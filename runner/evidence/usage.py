"""Tokens and dollars, for each spender and in total."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from runner.provider.base import ModelCall, Provider
from runner.provider.prices import Cost, Prices, sum_usd


@dataclass(frozen=True, kw_only=True)
class Tokens:
    """The three kinds of input do not overlap, for either provider. Reasoning is part of output."""

    calls: int = 0
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_output_tokens: int = 0
    api_equivalent_usd: float | None = 0.0
    """None if any call was unmetered, or to a model that was known to have no price."""
    estimated_usd: float = 0.0
    """The part of that which is for models that turned up without a price."""
    unmetered_calls: int = 0
    """Replies whose usage nobody reported."""


@dataclass(frozen=True, kw_only=True)
class SeatUsage(Tokens):
    owner: str
    """A seat's or task's id, `step:<label>` or `judge:<id>`."""
    harness: str
    models: tuple[str, ...]
    cli_version: str | None


@dataclass(frozen=True, kw_only=True)
class Usage(Tokens):
    seats: tuple[SeatUsage, ...] = ()
    unpriced_models: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spender:
    owner: str
    harness: str
    cli_version: str | None
    calls: Sequence[ModelCall]
    provider: Provider | None = None
    """None for a stand-in."""


def add_up(spenders: Sequence[Spender], prices: Prices, planned: Collection[str] = ()) -> Usage:
    """A `planned` model gets no estimate: whoever ran the cell could see that it has no price."""

    def cost(call: ModelCall, provider: Provider | None) -> Cost:
        charged = prices.charge(call, provider) if provider else Cost(prices.of(call))
        return Cost(None) if charged.is_estimate and call.model in planned else charged

    costs = [[(call, cost(call, each.provider)) for call in each.calls] for each in spenders]
    seats = tuple(
        SeatUsage(
            owner=spender.owner,
            harness=spender.harness,
            models=tuple(sorted({call.model for call in spender.calls})),
            cli_version=spender.cli_version,
            **asdict(_tokens(own)),
        )
        for spender, own in zip(spenders, costs, strict=True)
    )
    charged = [pair for own in costs for pair in own]
    unpriced = {call.model for call, _ in charged if not call.is_blank and prices.of(call) is None}
    return Usage(seats=seats, unpriced_models=tuple(sorted(unpriced)), **asdict(_tokens(charged)))


def _tokens(charged: Sequence[tuple[ModelCall, Cost]]) -> Tokens:
    calls = [call for call, _ in charged]
    return Tokens(
        calls=len(calls),
        input_tokens=sum(call.input for call in calls),
        cache_creation_input_tokens=sum(call.cache_write + call.cache_write_1h for call in calls),
        cache_read_input_tokens=sum(call.cache_read for call in calls),
        output_tokens=sum(call.output for call in calls),
        reasoning_output_tokens=sum(call.reasoning for call in calls),
        api_equivalent_usd=sum_usd(cost.usd for _, cost in charged),
        estimated_usd=sum_usd(cost.usd for _, cost in charged if cost.is_estimate) or 0.0,
        unmetered_calls=sum(call.is_blank and cost.usd is None for call, cost in charged),
    )
