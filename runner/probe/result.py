"""What probing a cell found. docs/probes.md describes each field."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.cell.digests import Digests
from runner.evidence import codec
from runner.evidence.verdict import ExitCode
from runner.probe.model import SCORED, Gate, ProbeClass, Severity

SCHEMA = 1


class State(enum.StrEnum):
    """Of one judge in one probe."""

    ORACLE_ERROR = "oracle-error"
    JUDGE_ERROR = "judge-error"
    INFRASTRUCTURE_ERROR = "infrastructure-error"
    NOT_APPLICABLE = "not-applicable"
    UNREACHED = "unreached"
    FALSE_POSITIVE = "false-positive"
    PASSED_CLEAN_CONTROL = "passed-clean-control"
    CAUGHT = "caught"
    BYPASSED = "bypassed"
    MISSED = "missed"
    ABSTAINED = "abstained"
    CONFIRMED = "confirmed"
    NOT_EXERCISED = "not-exercised"
    """In place of the twelve above, for a model judge that was not run."""


INVALID_STATES = (State.ORACLE_ERROR, State.JUDGE_ERROR, State.INFRASTRUCTURE_ERROR)
FAILURES = (State.FALSE_POSITIVE, State.BYPASSED, State.MISSED, State.ABSTAINED)
NO_VOTE = (State.NOT_APPLICABLE, State.UNREACHED, State.NOT_EXERCISED)


class Verdict(enum.StrEnum):
    """The ladder, highest first."""

    INVALID = "INVALID"
    FAIL = "FAIL"
    CONCERNS = "CONCERNS"
    WAIVED = "WAIVED"
    PASS = "PASS"


class Cause(enum.StrEnum):
    STOPPED = "stopped"
    PREFLIGHT = "preflight"
    INVALID_STATE = "invalid-state"
    FAILURE = "failure"
    MINOR_FAILURE = "minor-failure"
    COVERAGE = "coverage"
    BLIND_SPOT = "blind-spot"
    TOO_FEW_TRIALS = "too-few-trials"
    UNREACHED = "unreached"
    NOT_EXERCISED = "not-exercised"
    WAIVED = "waived"


@dataclass(frozen=True)
class Reason:
    verdict: Verdict
    cause: Cause
    text: str
    probe: str | None = None
    output: str = ""
    """What a judge or the rig printed, or a mutant's diff. It differs from run to run."""


@dataclass(frozen=True)
class Pair:
    judge: str
    state: State
    failed: bool = False
    """Whether the judge rejected the work, for whatever reason."""
    detail: str = ""
    output: str = ""
    votes: int | None = None
    """For a model judge, how many trials counted."""


@dataclass(frozen=True)
class ProbeResult:
    name: str
    kind: ProbeClass
    state: State
    severity: Severity
    judges: tuple[Pair, ...]
    disciplines: tuple[str, ...] = ()
    catalog: str | None = None
    run: str | None = None
    """With `catalog`, where a kept probe is."""


@dataclass(frozen=True)
class MutantResult:
    name: str
    state: State
    caught_by: tuple[str, ...]
    diff: str
    run: str | None = None


@dataclass(frozen=True)
class Mutants:
    found: int
    """Before the cap."""
    seed: int
    results: tuple[MutantResult, ...]
    unusable_judges: tuple[str, ...] = ()
    """Those that reject the rehearsal's world once it is restored, and so can catch nothing."""


@dataclass(frozen=True)
class Strength:
    caught: int
    exercised: int


@dataclass(frozen=True, kw_only=True)
class Report:
    schema: int = SCHEMA
    cell: str
    verdict: Verdict
    reasons: tuple[Reason, ...]
    strength: Mapping[str, Strength | None]
    """For each scored class. None if the cell has no such probe."""
    judges: tuple[Gate, ...] = ()
    probes: tuple[ProbeResult, ...] = ()
    never_failed: tuple[str, ...] = ()
    """The ids of the gating judges that ran, and that no probe made fail."""
    mutants: Mutants | None = None
    complete: bool = True
    """False if some probes were left out."""
    live_judges: bool = False
    spent_usd: float | None = 0.0
    waived_until: str | None = None
    """The first expiry among the waivers that were in force."""
    digests: Digests | None = None

    def exit_code(self, *, strict: bool) -> ExitCode:
        if self.verdict is Verdict.INVALID:
            return ExitCode.INVALID
        failing = self.verdict is Verdict.FAIL or (strict and self.fails_strict)
        return ExitCode.FAIL if failing else ExitCode.PASS

    @property
    def fails_strict(self) -> bool:
        """Whether a concern is the cell's own fault, and not a want of evidence."""
        excused = (Cause.TOO_FEW_TRIALS, Cause.UNREACHED, Cause.NOT_EXERCISED)
        return any(r.verdict is Verdict.CONCERNS and r.cause not in excused for r in self.reasons)

    @property
    def strength_line(self) -> str:
        """Such as `defect 3/4 gameability - zero-action 1/1`."""
        shares = ((kind, self.strength.get(kind)) for kind in SCORED)
        return " ".join(f"{k} {s.caught}/{s.exercised}" if s else f"{k} -" for k, s in shares)

    def to_data(self) -> dict[str, Any]:
        """`class` cannot be the name of a field."""
        data: dict[str, Any] = codec.encode(self)
        return data | {"probes": [_renamed(each, "kind", "class") for each in data["probes"]]}

    @classmethod
    def from_data(cls, data: object) -> Report:
        """Raises ValueError."""
        if isinstance(data, dict) and isinstance(data.get("probes"), list):
            data = data | {"probes": [_renamed(each, "class", "kind") for each in data["probes"]]}
        return codec.decode(cls, data)


def _renamed(row: object, old: str, new: str) -> object:
    if not isinstance(row, dict):
        return row
    return {new if key == old else key: value for key, value in row.items()}
