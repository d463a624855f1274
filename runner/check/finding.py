"""What a check found, and the ways to print it."""

import enum
import os
from dataclasses import dataclass
from pathlib import Path

from runner.util.text import one_line, plural

SCHEMA = 1
NOTHING_READ = "nothing-read"


class Severity(enum.StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, order=True)
class Finding:
    path: str
    """Relative to the root of what was checked."""
    line: int
    rule: str
    severity: Severity
    message: str
    fix: str

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def __str__(self) -> str:
        return self.text(self.path)

    def text(self, path: str) -> str:
        label = "" if self.is_error else "warning: "
        first = one_line(f"{path}:{self.line}: {self.rule}: {label}{self.message}")
        return f"{first}\n  fix: {one_line(self.fix)}"

    def annotation(self, path: str) -> str:
        """A GitHub Actions workflow command."""
        file = _escaped(path).replace(":", "%3A").replace(",", "%2C")
        body = _escaped(f"{one_line(self.message)}\nfix: {one_line(self.fix)}")
        return f"::{self.severity} file={file},line={self.line},title={self.rule}::{body}"


@dataclass(frozen=True)
class CheckReport:
    findings: tuple[Finding, ...]
    cells: int
    agent_files: int
    files: int
    ignored: int
    cached: bool = False

    @property
    def errors(self) -> int:
        return sum(finding.is_error for finding in self.findings)

    @property
    def read_nothing(self) -> bool:
        return not self.files or any(each.rule == NOTHING_READ for each in self.findings)

    def passes(self, *, strict: bool) -> bool:
        return not (self.findings if strict else self.errors)

    def summary(self) -> str:
        seen = [plural(self.cells, "cell"), plural(self.agent_files, "agent file")]
        found = [plural(self.errors, "error"), plural(len(self.findings) - self.errors, "warning")]
        found += [f"{self.ignored} ignored"] if self.ignored else []
        note = " (unchanged since the last check)" if self.cached else ""
        return f"{', '.join(seen)}, {plural(self.files, 'file')}: {', '.join(found)}{note}"


def seen_from(folder: str | Path, root: Path, finding: Finding) -> str:
    """The path that opens the finding's file from `folder`."""
    path, start = os.path.normpath(root / finding.path), Path(folder).resolve()
    is_near = root.is_relative_to(start) or start.is_relative_to(root)
    return os.path.relpath(path, start) if is_near else path


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
