"""`evidence/exclusions.tsv`: the cells that are retired, and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.evidence.ledger.tsv import Table
from runner.spec.place import SourceError

FILE = "exclusions.tsv"


@dataclass(frozen=True)
class Exclusions:
    reasons: Mapping[str, str]
    """By cell."""
    problems: tuple[SourceError, ...]


def read_exclusions(evidence: Path) -> Exclusions:
    table = Table(evidence / FILE, ("cell", "reason"))
    reasons = {cell: reason for _, (cell, reason) in table.records()}
    return Exclusions(reasons, tuple(table.problems))


def retired_cells(corpus: Corpus, exclusions: Exclusions, policy: Policy) -> dict[str, str]:
    """The reason for each cell that the table or the policy retires."""
    by_policy = {name: why for name in corpus.names() if (why := policy.why_retired(name))}
    return by_policy | dict(exclusions.reasons)
