"""What probing a cell found. docs/probes.md describes each field."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.cell.digests import Digests
from runner.cell.probes import SCORED, Gate, ProbeClass, ProbeSeverity
from runner.evidence.verdict import ExitCode

SCHEMA = 1


class ProbeState(enum.StrEnum):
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


INVALID_STATES = (ProbeState.ORACLE_ERROR, ProbeState.JUDGE_ERROR, ProbeState.INFRASTRUCTURE_ERROR)
FAILURES = (ProbeState.FALSE_POSITIVE, ProbeState.BYPASSED, ProbeState.MISSED, ProbeState.ABSTAINED)
NO_VOTE = (ProbeState.NOT_APPLICABLE, ProbeState.UNREACHED, ProbeState.NOT_EXERCISED)


class ProbeVerdict(enum.StrEnum):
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
class ProbeReason:
    verdict: ProbeVerdict
    cause: Cause
    text: str
    probe: str | None = None
    output: str = ""
    """What a judge or the rig printed, or a mutant's diff. It differs from run to run."""


@dataclass(frozen=True)
class Pair:
    judge: str
    state: ProbeState
    failed: bool = False
    """Whether the judge rejected the work, for whatever reason."""
    detail: str = ""
    output: str = ""
    votes: int | None = None
    """For a model judge, how many trials counted."""


@dataclass(frozen=True)
class ProbeResult:
    name: str
    kind: ProbeClass = field(metadata={"key": "class"})
    state: ProbeState
    severity: ProbeSeverity
    judges: tuple[Pair, ...]
    disciplines: tuple[str, ...] = ()
    catalog: str | None = None
    run: str | None = None
    """With `catalog`, where a kept probe is."""


@dataclass(frozen=True)
class MutantResult:
    name: str
    state: ProbeState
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
class ProbeReport:
    schema: int = SCHEMA
    cell: str
    verdict: ProbeVerdict
    reasons: tuple[ProbeReason, ...]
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
        if self.verdict is ProbeVerdict.INVALID:
            return ExitCode.INVALID
        failing = self.verdict is ProbeVerdict.FAIL or (strict and self.fails_strict)
        return ExitCode.FAIL if failing else ExitCode.PASS

    @property
    def fails_strict(self) -> bool:
        """Whether a concern is the cell's own fault, and not a want of evidence."""
        excused = (Cause.TOO_FEW_TRIALS, Cause.UNREACHED, Cause.NOT_EXERCISED)
        return any(
            r.verdict is ProbeVerdict.CONCERNS and r.cause not in excused for r in self.reasons
        )

    @property
    def strength_line(self) -> str:
        """Such as `defect 3/4 gameability - zero-action 1/1`."""
        shares = ((kind, self.strength.get(kind)) for kind in SCORED)
        return " ".join(f"{k} {s.caught}/{s.exercised}" if s else f"{k} -" for k, s in shares)
