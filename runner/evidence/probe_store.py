"""A cell's last complete probing, kept under evidence/ for CATALOG.md and `status`."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import Digests
from runner.evidence.probe_result import SCHEMA, ProbeReport
from runner.util import codec

_HINT = "delete it, and run `cellrun probe` again"
_VARYING = ("output", "catalog", "run", "spent_usd")
"""Left out, so that the same cell gives the same bytes on any machine."""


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
    reports = [
        codec.read(ProbeReport, path, "a probe result", SCHEMA, _HINT)
        for path in paths
        if path.exists()
    ]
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
