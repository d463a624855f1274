"""Two tables that an st2 corpus keeps beside its ledger. cellrun reads them, and never writes."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.evidence.ledger.exclusions import cell_named
from runner.evidence.ledger.tsv import Table
from runner.spec.place import Place, SourceError

MODEL_RUNS = "model-runs.tsv"
HOOK_EXCLUSIONS = "harness-exclusions.tsv"

_PASS_COLUMNS = (
    *("cell", "date_utc", "st2_commit", "duration", "result", "usage_notice", "evidence_commit"),
)
_FORMS = {
    "date_utc": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", "2026-07-26"),
    "st2_commit": (r"[0-9a-f]{4,64}", "a commit hash"),
    "result": ("PASS", "PASS"),
    "evidence_commit": (r"[0-9a-f]{7,64}", "a commit hash"),
}


@dataclass(frozen=True)
class EarlyPass:
    """A PASS that was accepted under st2. It has no receipt, score, cost or digests."""

    cell: str
    date: str
    st2_commit: str
    duration: str
    usage_notice: str | None
    evidence_commit: str
    place: Place


@dataclass(frozen=True)
class HookExclusion:
    """A part of a cell that needs no hooks."""

    cell: str
    surface: str
    reason: str
    place: Place


@dataclass(frozen=True)
class St2Tables:
    passes: Mapping[str, EarlyPass]
    """By cell."""
    hook_exclusions: tuple[HookExclusion, ...]
    problems: tuple[SourceError, ...]
    """One for each line that is left out."""


def read_st2_tables(evidence: Path) -> St2Tables:
    """A missing table is an empty one, and a bad one never raises."""
    runs, passes = Table(evidence / MODEL_RUNS, _PASS_COLUMNS), dict[str, EarlyPass]()
    for number, fields in runs.records():
        try:
            found = _early_pass(fields, Place(runs.path, number))
            if (first := passes.setdefault(found.cell, found)) is not found:
                raise found.place.error(
                    f"line {first.place.line} has a PASS of `{found.cell}` too",
                    "keep the later run",
                )
        except SourceError as problem:
            runs.problems.append(problem)
    hooks = Table(evidence / HOOK_EXCLUSIONS, ("cell", "surface", "reason"))
    excluded = tuple(
        HookExclusion(cell_named(cell), surface, reason, Place(hooks.path, number))
        for number, (cell, surface, reason) in hooks.records()
    )
    return St2Tables(passes, excluded, (*runs.problems, *hooks.problems))


def _early_pass(fields: Sequence[str], place: Place) -> EarlyPass:
    named = dict(zip(_PASS_COLUMNS, fields, strict=True))
    for column, (form, example) in _FORMS.items():
        if not re.fullmatch(form, named[column]):
            raise place.error(
                f"`{column}` is `{named[column][:60]}`, where something like {example} belongs",
                "write PASS, or remove the line if that run was not accepted"
                if column == "result"
                else "a spreadsheet may have converted it: restore the line from git",
            )
    cell, date, runner, duration, _, notice, commit = fields
    try:
        datetime.date.fromisoformat(date)
    except ValueError as error:
        raise place.error(f"`date_utc` is not a date: {error}", "write YYYY-MM-DD") from None
    said = None if notice.lower() == "none" else notice
    return EarlyPass(cell_named(cell), date, runner, duration, said, commit, place)
