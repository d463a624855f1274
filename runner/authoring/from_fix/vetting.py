"""Checking a new cell, and excusing what is only the imported repository's own business."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.check.finding import Finding
from runner.check.preflight import findings
from runner.spec.node import kdl_string
from runner.util.errors import UserError
from runner.util.text import encoding_of

_ITS_OWN_BUSINESS = (
    *("home-path", "kdl-syntax", "shell-syntax", "references", "frontmatter", "skill-format"),
    *("letter-case", "plugin", "line-budget", "sections", "model-pin", "effort-pin"),
)
"""Mending these would change the repository under test. A secret or a leak is never excused."""
_IMPORTED = ("fixture", "held-out", "rehearsal")
_REASON = "the imported repository is as its authors left it"


def vet(corpus: Corpus, name: str) -> Iterator[str]:
    """Gives a warning for each finding that stays, and for each rule that is now ignored."""
    excused: dict[str, dict[str, Finding]] = {}
    for finding in findings(corpus, [name], cached=False):
        parts = Path(finding.path).parts
        if parts[:2] != ("cells", name):
            continue
        if finding.rule in _ITS_OWN_BUSINESS and len(parts) > 2 and parts[2] in _IMPORTED:
            excused.setdefault("/".join(parts[:3]), {}).setdefault(finding.rule, finding)
        else:
            yield f"{_shown(corpus, finding)}: {finding.message}; {finding.fix}"
    for folder, by_rule in excused.items():
        rules = " ".join(map(kdl_string, by_rule))
        _append(corpus.policy_file, f'ignore {rules} path={kdl_string(folder)} reason="{_REASON}"')
        for rule, first in by_rule.items():
            yield f"cellrun.kdl now ignores `{rule}` in {folder}; see {_shown(corpus, first)}"


def _shown(corpus: Corpus, finding: Finding) -> str:
    return f"{os.path.relpath(corpus.root / finding.path)}:{finding.line}"


def _append(policy: Path, line: str) -> None:
    try:
        old = policy.read_bytes() if policy.exists() else b""
        with policy.open("a", encoding=encoding_of(old), newline="") as file:
            file.write("\n" * bool(old) + f"{line}\n")
    except OSError as error:
        raise UserError(f"{policy}: cannot be written: {error.strerror}", f"add: {line}") from error
