"""`evidence/exclusions.tsv`: the cells that are retired, and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.evidence.ledger.tsv import Table
from runner.spec.place import Place, SourceError

FILE = "exclusions.tsv"


@dataclass(frozen=True)
class Exclusions:
    reasons: Mapping[str, str]
    """By cell."""
    problems: tuple[SourceError, ...]
    places: Mapping[str, Place]


def read_exclusions(evidence: Path) -> Exclusions:
    table = Table(evidence / FILE, ("cell", "reason"))
    lines = {cell_named(cell): (number, reason) for number, (cell, reason) in table.records()}
    return Exclusions(
        reasons={cell: reason for cell, (_, reason) in lines.items()},
        problems=tuple(table.problems),
        places={cell: Place(table.path, number) for cell, (number, _) in lines.items()},
    )


def retired_cells(corpus: Corpus, exclusions: Exclusions, policy: Policy) -> dict[str, str]:
    """The reason for each cell that the table or the policy retires."""
    by_policy = {name: why for name in corpus.names() if (why := policy.why_retired(name))}
    return by_policy | dict(exclusions.reasons)


def cell_named(written: str) -> str:
    """People also name a cell by its folder, as `eval` lets them."""
    parts = PureWindowsPath(written).parts
    return parts[-1] if parts and parts[:-1] in ((), ("cells",)) else written
