"""Running several variants side by side, so that neither has an advantage."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from runner.evidence.ledger.pairs import is_settled
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.ledger.statistics import rates
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import ExitCode

T = TypeVar("T")

MOST_ARMS = 12
TRIALS_UNTIL_DECIDED = 20
"""The most trials that `--until-decided` makes, unless `--trials` says."""
DECIDED = "the sequential test has settled which arm is better"


def rotated(arms: Sequence[T], turn: int) -> list[T]:
    """Each arm goes first as often as the others, since the first may warm a provider's cache."""
    first = turn % len(arms)
    return [*arms[first:], *arms[:first]]


def exit_code(
    codes: Iterable[ExitCode], arms: Iterable[Sequence[Row]], min_pass_rate: float | None
) -> ExitCode:
    """The gravest. With a least pass rate, a FAIL matters only if it takes an arm below that."""
    if min_pass_rate is None:
        return max(codes, default=ExitCode.PASS)
    found = (rates(rows).pass_rate for rows in arms)
    is_low = any(rate is not None and is_below(rate, min_pass_rate) for rate in found)
    others = (code for code in codes if code is not ExitCode.FAIL)
    return max([*others, ExitCode.FAIL if is_low else ExitCode.PASS])


def is_below(rate: float, least: float) -> bool:
    return round(rate - least, 9) < 0


def is_decided(receipts: Iterable[Receipt], arms: Sequence[str], trials: int) -> bool:
    """By the first `trials` alone: of the later ones, the quick runs would have come in first."""
    rows = [row_of(receipt) for receipt in receipts if (receipt.trial or 0) <= trials]
    first, second = ([row for row in rows if row.variant == arm] for arm in arms)
    return is_settled(first, second)
