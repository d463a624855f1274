"""What a queue of runs has spent, what its runs under way may spend, and what still fits."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from runner.cell.owner import Owner
from runner.evidence.usage import SeatUsage
from runner.provider.base import TokenCount
from runner.provider.prices import Prices, sum_usd
from runner.schedule.journal import Attempt


@dataclass(eq=False)
class Share:
    """One run's part of a budget, from before it starts until it is charged."""

    reserved: float
    spent: float = 0.0
    on_change: Callable[[float], None] | None = None
    """It is given the run's allowance whenever that changes."""
    told: float | None = None

    @property
    def held(self) -> float:
        return max(self.reserved, self.spent)


class Budget:
    """A run may spend all that the others have neither spent nor reserved.

    So the total holds across jobs, and a run that overspends cannot take what another was promised.
    Any thread may call these methods.
    """

    def __init__(self, cap: float | None, prices: Prices, attempts: Iterable[Attempt] = ()) -> None:
        self.cap = cap
        self.prices = prices
        self.spent = sum_usd(cost_of(attempt, prices) for attempt in attempts)
        """Dollars. None once a run is unmetered, or its model has no price even now."""
        self._shares: list[Share] = []
        self._lock = threading.RLock()

    @property
    def left(self) -> float | None:
        """None without a cap."""
        return self.allowance(None)

    @property
    def is_used_up(self) -> bool:
        """What is reserved and not yet spent still counts as left."""
        with self._lock:
            if self.cap is None or self.spent is None:
                return self.cap is not None
            return round(self.spent + sum(it.spent for it in self._shares) - self.cap, 9) >= 0

    def allowance(self, share: Share | None) -> float | None:
        if self.cap is None:
            return None
        with self._lock:
            held = sum(each.held for each in self._shares if each is not share)
            return 0.0 if self.spent is None else max(0.0, self.cap - self.spent - held)

    def fits(self, usd: float | None, share: Share | None = None) -> bool:
        """A free run always fits."""
        left = self.allowance(share)
        return left is None or (usd is not None and round(usd - left, 9) <= 0)

    def reserve(self, usd: float) -> Share:
        with self._lock:
            self._shares.append(share := Share(usd))
            self._share_out()
        return share

    def follow(self, share: Share, on_change: Callable[[float], None]) -> float | None:
        """Returns the allowance with which the run starts."""
        with self._lock:
            share.on_change, share.told = on_change, self.allowance(share)
            return share.told

    def note(self, share: Share, usd: float) -> None:
        """What a run has spent so far."""
        with self._lock:
            share.spent = usd
            self._share_out()

    def close(self, share: Share, usd: float | None = 0.0) -> None:
        """Charge what the run cost in the end, and free the rest."""
        with self._lock:
            self._shares.remove(share)
            self.spent = sum_usd([self.spent, usd])
            self._share_out()

    def _share_out(self) -> None:
        for share in self._shares if self.cap is not None else ():
            if share.on_change and (now := self.allowance(share) or 0.0) != share.told:
                share.told = now
                share.on_change(now)


def cost_of(
    attempt: Attempt, prices: Prices, counts: Callable[[Owner], bool] | None = None
) -> float | None:
    """`counts` picks the owners whose usage is real, if not all."""
    if not attempt.receipt:
        return attempt.remains.usd
    seats = attempt.receipt.usage.seats
    counted = (seat for seat in seats if not counts or counts(Owner.parse(seat.owner)))
    return sum_usd(_seat_usd(seat, prices) for seat in counted)


def _seat_usd(seat: SeatUsage, prices: Prices) -> float | None:
    if seat.api_equivalent_usd is not None or seat.unmetered_calls:
        return seat.api_equivalent_usd
    cached = (seat.cache_creation_input_tokens, seat.cache_read_input_tokens)
    tokens = TokenCount(seat.input_tokens, *cached, seat.output_tokens)
    each = [prices.today(tokens, model) for model in seat.models]
    return None if None in each else max(filter(None, each), default=0.0)
