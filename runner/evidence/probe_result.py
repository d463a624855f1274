"""What probing a cell found. docs/reference/probes.md describes each field."""

import datetime
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import Digests
from runner.cell.probes import SCORED, Gate, ProbeClass, ProbeSeverity
from runner.cell.variant import BASE
from runner.evidence.verdict import ExitCode
from runner.util import codec

SCHEMA = 1
_HINT = "delete it, and run `cellrun probe` again"
_VARYING = ("output", "catalog", "run", "spent_usd")
"""Left out, so that the same cell gives the same bytes on any machine."""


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
    variant: str = BASE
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
        concerns = (each for each in self.reasons if each.verdict is ProbeVerdict.CONCERNS)
        return any(each.cause not in excused for each in concerns)

    @property
    def strength_line(self) -> str:
        """Such as `defect 3/4 gameability - zero-action 1/1`."""
        shares = ((kind, self.strength.get(kind)) for kind in SCORED)
        return " ".join(f"{k} {s.caught}/{s.exercised}" if s else f"{k} -" for k, s in shares)


@dataclass(frozen=True)
class Stored:
    report: ProbeReport
    stale: bool
    """The cell has changed since."""

    def waiver_expired(self, today: datetime.date) -> bool:
        until = self.report.waived_until
        return until is not None and until < today.isoformat()


def read_stored(corpus: Corpus, name: str, current: Digests) -> Stored | None:
    """None for a cell that was never probed. A result with live judges wins unless it is stale."""
    paths = [_path(corpus, name, live=live) for live in (False, True)]
    stored = filter(Path.exists, paths)
    reports = [codec.read(ProbeReport, path, "a probe result", SCHEMA, _HINT) for path in stored]
    if fresh := [report for report in reports if report.digests == current]:
        return Stored(fresh[-1], stale=False)
    return Stored(reports[0], stale=True) if reports else None


def store(corpus: Corpus, report: ProbeReport) -> Path:
    path = _path(corpus, report.cell, live=report.live_judges)
    path.parent.mkdir(parents=True, exist_ok=True)
    codec.write(path, _steady(codec.encode(report)), indent=1)
    return path


def _path(corpus: Corpus, name: str, *, live: bool) -> Path:
    """A paid result has a folder of its own, so that no free run overwrites it."""
    return corpus.evidence / ("probes/live" if live else "probes") / f"{name}.json"


def _steady(data: object) -> object:
    if isinstance(data, list):
        return [_steady(each) for each in data]
    if isinstance(data, dict):
        return {key: _steady(value) for key, value in data.items() if key not in _VARYING}
    return data


@dataclass(frozen=True)
class Charge:
    cell: str
    judge: str
    model: str | None
    verdicts: int
    usd: float | None
    """None for a model that is not pinned, or has no price."""
