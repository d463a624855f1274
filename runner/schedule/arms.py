"""Running several variants side by side, so that neither has an advantage."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from runner.evidence.ledger.pairs import is_settled
from runner.evidence.ledger.row import row_of
from runner.evidence.receipt import Receipt

T = TypeVar("T")

MOST_ARMS = 12
TRIALS_UNTIL_DECIDED = 20
"""The most trials that `--until-decided` makes, unless `--trials` says."""
DECIDED = "the sequential test has settled which arm is better"


def rotated(arms: Sequence[T], turn: int) -> list[T]:
    """Each arm goes first as often as the others, since the first may warm a provider's cache."""
    first = turn % len(arms)
    return [*arms[first:], *arms[:first]]


def is_decided(receipts: Iterable[Receipt], arms: Sequence[str]) -> bool:
    rows = [row_of(receipt) for receipt in receipts]
    first, second = ([row for row in rows if row.variant == arm] for arm in arms)
    return is_settled(first, second)
