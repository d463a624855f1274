"""The record of one run. docs/reference/results.md describes each field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from runner.cell.digests import Digests
from runner.cell.owner import Owner, OwnerKind
from runner.cell.variant import BASE
from runner.evidence.grade import Grade
from runner.evidence.usage import Usage
from runner.evidence.verdict import (
    EXIT_CODES,
    Cleanup,
    EndedBy,
    ExitCode,
    Hermetic,
    JudgeState,
    Mode,
    Reason,
    Verdict,
)
from runner.sandbox.confine import Isolation
from runner.util import codec
from runner.util.files import write_atomic

SCHEMA = 1

RESET_BANNER = "reset-banner"
"""The kind of `Notice` that a night stops at."""


@dataclass(frozen=True)
class JudgeResult:
    DERIVED: ClassVar = ("passed",)

    id: str
    name: str
    state: JudgeState
    detail: str
    signal: bool = False
    exit_code: int | None = None
    output_tail: str = ""
    seconds: float = 0.0
    carried_state: JudgeState | None = None
    """What a `carried` judge found in the earlier run."""
    critical_failures: tuple[str, ...] = ()
    grade: Grade | None = None

    @property
    def step(self) -> str | None:
        """The label of the step that this is the result of, if it is no judge's."""
        owner = Owner.parse(self.id)
        return owner.name if owner.kind is OwnerKind.STEP else None

    @property
    def passed(self) -> bool:
        return (self.carried_state or self.state) is JudgeState.PASSED


@dataclass(frozen=True)
class SeatReport:
    id: str
    harness: str | None
    """None for a script."""
    model: str | None
    """As pinned. `usage` has the models that really answered."""
    effort: str | None
    starts: int
    booted: bool
    dings: int
    typed_into: bool = False
    """A person attached to it and pressed a key."""
    turns: int | None = None
    """How many prompts its CLI took. None for a script."""


@dataclass(frozen=True)
class ProviderFailure:
    owner: str
    provider: str
    reason: Reason
    message: str
    resets_at: str | None = None


@dataclass(frozen=True)
class PlanUse:
    """One period of a subscription's allowance, as the provider last reported it."""

    provider: str
    window_minutes: int
    used_percent: float
    resets_at: str | None


@dataclass(frozen=True)
class Notice:
    """Something worth knowing that did not decide the verdict."""

    kind: str
    text: str
    owner: str | None = None


@dataclass(frozen=True)
class RehearsalReport:
    """Whether the rig worked, apart from the verdict. None where the cell has no such part."""

    has_scripts: bool
    steps: bool | None
    boot: bool | None
    ding: bool | None
    judges: bool


@dataclass(frozen=True)
class Timeout:
    secs: int
    nanos: int

    @classmethod
    def of(cls, seconds: float) -> Timeout:
        return cls(int(seconds), round(seconds % 1 * 1000) * 1_000_000)


@dataclass(frozen=True, kw_only=True)
class Receipt:
    schema: int = SCHEMA
    run_id: str
    cell: str
    verdict: Verdict
    reason: Reason | None
    detail: str = ""
    seat: str | None = None
    """The seat that an INVALID run stopped at, whose screen is `last_screen`."""
    last_screen: str | None = None
    mode: Mode
    done: bool
    ended_by: EndedBy
    judges: tuple[JudgeResult, ...]
    timeout: Timeout
    seats: tuple[SeatReport, ...] = ()
    usage: Usage
    provider_errors: tuple[ProviderFailure, ...] = ()
    plan_use: tuple[PlanUse, ...] = ()
    notices: tuple[Notice, ...] = ()
    rehearsal: RehearsalReport | None = None
    isolation: Isolation
    hermetic: Hermetic | None = None
    refused_hosts: tuple[str, ...] = ()
    cleanup: Cleanup
    survivors: tuple[str, ...] = ()
    catalog: str | None = None
    digests: Digests
    task_variant: str | None = None
    """The name and digest of a kickoff that replaced the cell's own."""
    variant: str = BASE
    variant_digest: str | None = None
    """Of all that the variant changed in this cell. None for `base`."""
    skipped_judges: tuple[str, ...] = ()
    """The names of those that the variant left out."""
    environment: Mapping[str, str] | None = None
    """What the cell took from the operator's variables. None if the release did not record it."""
    night: str | None = None
    trial: int | None = None
    sequential_test: bool = False
    """It was one of a queue that could stop early, with `--until-decided`."""
    messages: int | None = None
    regrade_of: str | None = None
    started_at: str
    completed_at: str
    duration_seconds: float
    source_commit: str | None
    source_dirty: bool
    runner_version: str
    runner_commit: str | None

    @property
    def gating(self) -> list[JudgeResult]:
        return [judge for judge in self.judges if not judge.signal]

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES.get(self.reason, ExitCode.INVALID)

    def to_json(self) -> str:
        return codec.to_json(self)

    def write(self, path: Path) -> None:
        write_atomic(path, self.to_json(), sync=True)


def read_receipt(path: Path) -> Receipt:
    return codec.read(Receipt, path, "a receipt", SCHEMA)
