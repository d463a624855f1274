"""`evidence/exclusions.tsv`: the cells that are retired, and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.evidence.ledger.tsv import read_table
from runner.spec.place import SourceError

FILE = "exclusions.tsv"


@dataclass(frozen=True)
class Exclusions:
    reasons: Mapping[str, str]
    """By cell."""
    problems: tuple[SourceError, ...]


def read_exclusions(evidence: Path) -> Exclusions:
    table = read_table(evidence / FILE, ("cell", "reason"))
    reasons = {record.fields["cell"]: record.fields["reason"] for record in table.records}
    return Exclusions(reasons, table.problems)
