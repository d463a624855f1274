"""What a queue of runs has spent, and what still fits."""

from collections.abc import Callable, Iterable

from runner.cell.owner import Owner
from runner.evidence.usage import SeatUsage
from runner.provider.base import TokenCount
from runner.provider.prices import Prices, sum_usd
from runner.schedule.journal import Attempt


class Budget:
    def __init__(self, cap: float | None, prices: Prices, attempts: Iterable[Attempt] = ()) -> None:
        self.cap = cap
        self.spent: float | None = 0.0
        """Dollars. None once a run is unmetered, or its model has no price even now."""
        self._prices = prices
        for attempt in attempts:
            self.charge(attempt)

    @property
    def left(self) -> float | None:
        """None without a cap."""
        if self.cap is None:
            return None
        return 0.0 if self.spent is None else max(0.0, self.cap - self.spent)

    def fits(self, usd: float | None) -> bool:
        """A free run always fits."""
        return self.left is None or (usd is not None and usd <= self.left)

    def charge(self, attempt: Attempt, counts: Callable[[Owner], bool] | None = None) -> None:
        """`counts` picks the owners whose usage is real, if not all."""
        seats = attempt.receipt.usage.seats if attempt.receipt else ()
        counted = (seat for seat in seats if not counts or counts(Owner.parse(seat.owner)))
        amounts = (_seat_usd(seat, self._prices) for seat in counted)
        self.spent = sum_usd([self.spent, 0 if attempt.receipt else attempt.remains.usd, *amounts])


def _seat_usd(seat: SeatUsage, prices: Prices) -> float | None:
    if seat.api_equivalent_usd is not None or seat.unmetered_calls:
        return seat.api_equivalent_usd
    cached = (seat.cache_creation_input_tokens, seat.cache_read_input_tokens)
    tokens = TokenCount(seat.input_tokens, *cached, seat.output_tokens)
    each = [prices.today(tokens, model) for model in seat.models]
    return None if None in each else max(filter(None, each), default=0.0)
