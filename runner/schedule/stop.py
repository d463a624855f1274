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
from runner.util.clock import seconds_of
from runner.util.errors import UserError
from runner.util.text import one_line, read_text

FILE = "STOPPED"
REHEARSALS_FILE = f"{FILE}.rehearsal"
"""Where a rehearsal's stop stands while `FILE` is needed for real nights."""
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

    @classmethod
    def of(cls, limit: ProviderFailure, run_id: str, *, rehearsed: bool) -> "Stop":
        return cls(
            cause=limit.reason,
            provider=limit.provider,
            message=limit.message,
            resets_at=limit.resets_at,
            run_id=run_id,
            rehearsed=rehearsed,
        )

    @property
    def reset_time(self) -> float | None:
        """Unix seconds. None unless waiting is known to help."""
        is_a_limit = self.provider and self.cause in HARD_LIMITS
        return seconds_of(self.resets_at) if is_a_limit and self.resets_at else None

    def __str__(self) -> str:
        who = f"{self.provider} ({self.cause}): " if self.provider else ""
        resets = f"; resets at {self.resets_at}" if self.resets_at else ""
        where = f" [{'rehearsal' if self.rehearsed else 'run'} {self.run_id}]"
        message = self.message[:400].rstrip(".")
        return one_line(f"{who}{message}{resets}{where if self.run_id else ''}")


@dataclass(frozen=True)
class UsageGuard:
    """Keeps `STOPPED` in a night's state folder. A rehearsal's stop concerns only rehearsals."""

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
            self.write(Stop.of(limit, run_id, rehearsed=self.rehearsed))
        elif banner and not self.allow_banner:
            harness = next((seat.harness for seat in seats if seat.id == banner.owner), None)
            provider = HARNESSES[harness].provider.name if harness in HARNESSES else None
            stop = Stop(cause=RESET_BANNER, provider=provider, message=banner.text)
            self.write(replace(stop, run_id=run_id, rehearsed=self.rehearsed))

    def stops(self) -> dict[Path, Stop]:
        """Those that concern this kind of night, by file."""
        paths = (self.state / name for name in (FILE, REHEARSALS_FILE))
        found = ((path, read_stop(self.state, path.name)) for path in paths)
        return {path: it for path, it in found if it and (self.rehearsed or not it.rehearsed)}

    def is_own(self, stop: Stop) -> bool:
        """Whether this night may clear it."""
        return stop.rehearsed == self.rehearsed

    def write(self, stop: Stop) -> None:
        """One that waiting would clear never takes the place of one that needs a person."""
        self.make_way()
        usual = read_stop(self.state)
        name = FILE if usual is None or self.is_own(usual) else REHEARSALS_FILE
        there = read_stop(self.state, name)
        if not (there and there.reset_time is None and stop.reset_time):
            codec.write(self.state / name, stop, indent=2, sync=True)

    def make_way(self) -> None:
        """Move a rehearsal's stop aside for a live night, so that `touch STOPPED` works on that."""
        if not self.rehearsed and (found := read_stop(self.state)) and found.rehearsed:
            (self.state / FILE).rename(self.state / REHEARSALS_FILE)


def hard_limit(failures: Iterable[ProviderFailure]) -> ProviderFailure | None:
    """The one that says when it resets, if any does."""
    hard = [failure for failure in failures if failure.reason in HARD_LIMITS]
    return max(hard, key=lambda failure: failure.resets_at or "", default=None)


def read_stop(state: Path, name: str = FILE) -> Stop | None:
    """Whatever the file holds, its being there is a stop."""
    if not os.path.lexists(state / name):
        return None
    text = ""
    try:
        text = read_text(state / name, _LARGEST)
        return codec.decode(Stop, json.loads(text))
    except (UserError, ValueError, RecursionError):
        return Stop(cause="unknown", message=text.strip() or "the file gives no reason")


def explain(stop: Stop) -> str:
    waiting = ", or --wait-for-reset" if stop.reset_time else ""
    return f"the usage guard wrote {FILE}: {stop}. To go on, add --acknowledge-usage-stop{waiting}"
