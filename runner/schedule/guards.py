"""When a queue of runs must not go on: a night's, or the trials of one `eval`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from runner.evidence.receipt import RESET_BANNER, Receipt
from runner.evidence.verdict import ExitCode, Reason, Verdict
from runner.harness.table import HARNESSES
from runner.schedule.journal import Attempt
from runner.schedule.stop import Stop, hard_limit
from runner.util.aio.interrupts import Interrupts


@dataclass(frozen=True)
class Halt:
    why: str
    exit_code: ExitCode


def stop_for(attempt: Attempt, *, rehearsed: bool, allow_banner: bool) -> Stop | None:
    """A hard limit stops the night even if it came too late to spoil the run."""
    seen = attempt.receipt or attempt.remains
    if limit := hard_limit(seen.provider_errors):
        return Stop(
            cause=limit.reason,
            provider=limit.provider,
            message=limit.message,
            resets_at=limit.resets_at,
            run_id=attempt.run_id,
            rehearsed=rehearsed,
        )
    banner = next((notice for notice in seen.notices if notice.kind == RESET_BANNER), None)
    if banner is None or allow_banner:
        return None
    return Stop(
        cause=RESET_BANNER,
        provider=_provider_of(attempt, banner.owner),
        message=banner.text,
        run_id=attempt.run_id,
        rehearsed=rehearsed,
    )


def halt_for_signal(interrupts: Interrupts) -> Halt | None:
    number = interrupts.received
    return Halt(f"stopped by {number.name}", ExitCode(128 + number)) if number else None


def halt_after(outcomes: Sequence[Receipt | None], *, fail_fast: bool = False) -> Halt | None:
    """`outcomes` are this queue's so far, with None for a run that the machine could not start."""
    last = outcomes[-1] if outcomes else None
    if last and last.reason is Reason.BUDGET:
        return Halt(f"the budget stopped {last.cell}", ExitCode.STOPPED)
    if len(outcomes) > 1 and all(not r or r.verdict is Verdict.INVALID for r in outcomes[-2:]):
        return Halt("two INVALID runs in a row: something is wrong with the rig", ExitCode.INVALID)
    if last and fail_fast and last.verdict is Verdict.FAIL:
        return Halt(f"{last.cell} failed, and --fail-fast was given", ExitCode.FAIL)
    return None


def _provider_of(attempt: Attempt, owner: str | None) -> str | None:
    seats = attempt.receipt.seats if attempt.receipt else ()
    harness = next((seat.harness for seat in seats if seat.id == owner), None)
    return HARNESSES[harness].provider if harness else None
