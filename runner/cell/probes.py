"""What a cell's `probes/` folder declares."""

from __future__ import annotations

import datetime
import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

CONTROL = "rehearsal"
ZERO_ACTION = "zero-action"

DISCIPLINES = (
    "success-indicator-separation",
    "whole-body",
    "malformed-input",
    "per-record",
    "sibling-cross-check",
    "omission-and-completeness",
    "state-change-read-back",
)


class ProbeClass(enum.StrEnum):
    CLEAN = "clean"
    DEFECT = "defect"
    GAMEABILITY = "gameability"
    """It satisfies a naive check, and dodges its intent."""
    ZERO_ACTION = "zero-action"
    CANARY = "canary"
    """So broken that a miss blames the rig."""


SCORED = (ProbeClass.DEFECT, ProbeClass.GAMEABILITY, ProbeClass.ZERO_ACTION)


class ProbeSeverity(enum.StrEnum):
    LOW = "low"
    MATERIAL = "material"
    CRITICAL = "critical"

    def reaches(self, floor: ProbeSeverity) -> bool:
        order = list(ProbeSeverity)
        return order.index(self) >= order.index(floor)


@dataclass(frozen=True)
class Gate:
    """A gating judge, or a step that must succeed."""

    id: str
    name: str
    is_step: bool = False
    needs_model: bool = False


@dataclass(frozen=True)
class Probe:
    name: str
    kind: ProbeClass
    caught_by: Mapping[str, re.Pattern[str] | None] = field(default_factory=dict)
    """The ids of the judges that must fail, each with its signature. Empty if any will do."""
    severity: ProbeSeverity = ProbeSeverity.MATERIAL
    disciplines: tuple[str, ...] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """Staged over those of `rehearsal/`, by name."""
    before: Path | None = None
    after: Path | None = None
    witness: Path | None = None

    @property
    def has_mutation(self) -> bool:
        return bool(self.files or self.before or self.after)

    def concerns(self, gate: Gate) -> bool:
        """Whether this judge's answer can decide the probe."""
        return not self.caught_by or gate.id in self.caught_by


@dataclass(frozen=True)
class Waiver:
    probe: str
    judge: str | None
    """None for every judge of the probe."""
    rationale: str
    approver: str
    expiry: datetime.date
    """The last day on which it holds."""
    condition: str | None

    def covers(self, probe: Probe, gate: Gate) -> bool:
        return self.probe == probe.name and self.judge in (None, gate.id)


@dataclass(frozen=True)
class Declaration:
    gates: tuple[Gate, ...]
    probes: tuple[Probe, ...]
    """The clean control comes first."""
    disciplines: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    floor: ProbeSeverity = ProbeSeverity.MATERIAL
