"""The usage guard: what makes a night write `STOPPED`, and the file itself."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from runner.evidence.receipt import RESET_BANNER, Notice, ProviderFailure, SeatReport
from runner.evidence.verdict import Reason
from runner.harness.table import HARNESSES
from runner.util import codec
from runner.util.errors import UserError
from runner.util.text import one_line, read_text

FILE = "STOPPED"
HARD_LIMITS = (Reason.QUOTA, Reason.RATE_LIMIT, Reason.BILLING)

_LARGEST = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Stop:
    schema: int = 1
    cause: str
    """One of `HARD_LIMITS`, `reset-banner`, or `unknown` for a file that we did not write."""
    provider: str | None = None
    message: str
    resets_at: str | None = None
    run_id: str | None = None
    rehearsed: bool = False

    def __str__(self) -> str:
        who = f"{self.provider} ({self.cause}): " if self.provider else ""
        resets = f"; resets at {self.resets_at}" if self.resets_at else ""
        where = f" [{'rehearsal' if self.rehearsed else 'run'} {self.run_id}]"
        message = self.message[:400].rstrip(".")
        return one_line(f"{who}{message}{resets}{where if self.run_id else ''}")


@dataclass(frozen=True)
class UsageGuard:
    """Writes `STOPPED` in a night's state folder."""

    state: Path
    rehearsed: bool
    allow_banner: bool = False

    def check(
        self,
        run_id: str,
        errors: Iterable[ProviderFailure],
        notices: Iterable[Notice],
        seats: Iterable[SeatReport],
    ) -> None:
        """A hard limit stops the night even if it came too late to spoil the run."""
        banner = next((notice for notice in notices if notice.kind == RESET_BANNER), None)
        if limit := hard_limit(errors):
            stop = Stop(
                cause=limit.reason,
                provider=limit.provider,
                message=limit.message,
                resets_at=limit.resets_at,
            )
        elif banner and not self.allow_banner:
            harness = next((seat.harness for seat in seats if seat.id == banner.owner), None)
            provider = HARNESSES[harness].provider.name if harness else None
            stop = Stop(cause=RESET_BANNER, provider=provider, message=banner.text)
        else:
            return
        stop = replace(stop, run_id=run_id, rehearsed=self.rehearsed)
        codec.write(self.state / FILE, stop, indent=2, sync=True)


def hard_limit(failures: Iterable[ProviderFailure]) -> ProviderFailure | None:
    """The one that says when it resets, if any does."""
    hard = [failure for failure in failures if failure.reason in HARD_LIMITS]
    return max(hard, key=lambda failure: failure.resets_at or "", default=None)


def read_stop(state: Path) -> Stop | None:
    """Whatever the file holds, its being there is a stop."""
    if not os.path.lexists(state / FILE):
        return None
    text = ""
    try:
        text = read_text(state / FILE, _LARGEST)
        return codec.decode(Stop, json.loads(text))
    except (UserError, ValueError, RecursionError):
        return Stop(cause="unknown", message=text.strip() or "the file gives no reason")


def explain(stop: Stop) -> str:
    return f"the usage guard wrote {FILE}: {stop}. To go on, add --acknowledge-usage-stop"
