"""Tokens and dollars, for each spender and in total."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from runner.provider.base import ModelCall
from runner.provider.prices import Prices, sum_usd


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
    """None if any call was to a model without a price."""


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


def add_up(spenders: Sequence[Spender], prices: Prices) -> Usage:
    seats = tuple(
        SeatUsage(
            owner=spender.owner,
            harness=spender.harness,
            models=tuple(sorted({call.model for call in spender.calls})),
            cli_version=spender.cli_version,
            **asdict(_tokens(spender.calls, prices)),
        )
        for spender in spenders
    )
    calls = [call for spender in spenders for call in spender.calls]
    unpriced = sorted({call.model for call in calls if prices.of(call) is None})
    return Usage(seats=seats, unpriced_models=tuple(unpriced), **asdict(_tokens(calls, prices)))


def _tokens(calls: Sequence[ModelCall], prices: Prices) -> Tokens:
    return Tokens(
        calls=len(calls),
        input_tokens=sum(call.input for call in calls),
        cache_creation_input_tokens=sum(call.cache_write + call.cache_write_1h for call in calls),
        cache_read_input_tokens=sum(call.cache_read for call in calls),
        output_tokens=sum(call.output for call in calls),
        reasoning_output_tokens=sum(call.reasoning for call in calls),
        api_equivalent_usd=sum_usd(map(prices.of, calls)),
    )
