"""What a night has spent, across its resumes, and what still fits."""

from __future__ import annotations

from collections.abc import Iterable

from runner.evidence.ledger.row import TokenCount
from runner.evidence.usage import SeatUsage
from runner.provider.prices import Prices
from runner.schedule.estimate import Estimate, price_today
from runner.schedule.journal import Attempt


def spent(attempts: Iterable[Attempt], prices: Prices) -> float | None:
    """None if some run used a model that has no price even now."""
    amounts: list[float | None] = []
    for attempt in attempts:
        if attempt.receipt:
            amounts += (_seat_usd(seat, prices) for seat in attempt.receipt.usage.seats)
        else:
            amounts.append(attempt.remains.usd)
    return None if None in amounts else round(sum(filter(None, amounts)), 8)


def fits(estimate: Estimate, left: float | None) -> bool:
    """`left` is None without a budget. A free cell always fits."""
    return left is None or (estimate.usd is not None and estimate.usd.expected <= max(left, 0))


def _seat_usd(seat: SeatUsage, prices: Prices) -> float | None:
    if seat.api_equivalent_usd is not None:
        return seat.api_equivalent_usd
    tokens = TokenCount(
        seat.input_tokens,
        seat.cache_creation_input_tokens,
        seat.cache_read_input_tokens,
        seat.output_tokens,
    )
    each = [price_today(tokens, model, prices) for model in seat.models]
    return None if None in each else max(filter(None, each), default=0.0)
