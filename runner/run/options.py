"""How a caller wants a cell run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.evidence.verdict import Mode


@dataclass(frozen=True)
class Variation:
    """Changes to a rehearsal, for testing the judges."""

    scripts: Mapping[str, Path] = field(default_factory=dict)
    """Files to stage in place of those in `rehearsal/`, by name."""
    before: Path | None = None
    """A bash script to run in the catalog before the steps."""
    after: Path | None = None
    """A bash script to run in the catalog between the team and the judges."""


@dataclass(frozen=True)
class Options:
    mode: Mode = Mode.LIVE
    keep: bool = False
    no_isolation: bool = False
    budget: float | None = None
    """Dollars at which the run is stopped."""
    task: Path | None = None
    """A kickoff to send in place of the cell's own."""
    runs: Path | None = None
    """Where the run's folder goes, if not in the corpus's `.eval-runs`."""
    held_out: tuple[Path, ...] = ()
    """More to hide from the team, such as a night's state folder."""
    variation: Variation = field(default_factory=Variation)
    live_judges: bool = False
    """In a rehearsal, pay for the judges' models all the same."""
    clis: Mapping[str, Path] = field(default_factory=dict)
    """Real CLIs to use in place of those that would be found."""
    judges_only: bool = False
    """No step or seat will start, so only what the judges need is required."""
    scores: Path | None = None
    """A person's scores, for rubric judges to take in place of a model's."""
