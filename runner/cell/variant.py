"""A named change to cells: one arm of an experiment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from pathlib import Path

from runner.spec.place import Place
from runner.util.errors import UserError

BASE = "base"
"""The cell as it is written."""


@dataclass(frozen=True)
class NamedFile:
    """A file or a folder, with the place that names it."""

    source: Path
    place: Place


@dataclass(frozen=True)
class Pins:
    """What a launch is to use. None leaves that as it is."""

    harness: str | None = None
    model: str | None = None
    effort: str | None = None

    def __bool__(self) -> bool:
        return bool(self.harness or self.model or self.effort)

    def __str__(self) -> str:
        """The name of the variant that consists of these alone."""
        values = ((each.name, getattr(self, each.name)) for each in fields(self))
        return ",".join(f"{name}={value}" for name, value in values if value)

    def over(self, other: Pins) -> Pins:
        """A model that was chosen for one harness does not pass to another."""
        same_harness = self.harness in (None, other.harness)
        model = self.model or (other.model if same_harness else None)
        return Pins(self.harness or other.harness, model, self.effort or other.effort)


@dataclass(frozen=True)
class Change:
    """What a variant gives to some seats, or to the whole team."""

    seats: tuple[str, ...] = ()
    """Globs. With none, it is for every seat, task and step."""
    pins: Pins = Pins()
    env: Mapping[str, str] = field(default_factory=dict)
    persona: NamedFile | None = None
    place: Place | None = None


@dataclass(frozen=True)
class Variant:
    name: str
    changes: tuple[Change, ...] = ()
    """Later ones win."""
    cells: tuple[str, ...] = ()
    """Globs. With none, it applies everywhere."""
    overlays: tuple[NamedFile, ...] = ()
    task: NamedFile | None = None
    rehearsal: NamedFile | None = None
    only: tuple[str, ...] = ()
    skip_judges: tuple[str, ...] = ()
    place: Place | None = None
    """None for one that flags made."""

    def is_for(self, cell: str) -> bool:
        """A glob that starts with `!` takes cells away."""
        left_out = tuple(glob[1:] for glob in self.cells if glob.startswith("!"))
        wanted = tuple(glob for glob in self.cells if not glob.startswith("!")) or ("*",)
        return matches(cell, wanted) and not matches(cell, left_out)

    def error(self, message: str, hint: str | None = None, place: Place | None = None) -> UserError:
        text, at = f"the variant `{self.name}` {message}", place or self.place
        return at.error(text, hint) if at else UserError(text, hint)


def matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def label(cell: str, variant: str, trial: int | None = None) -> str:
    """How a cell under a variant is named to people."""
    name = cell if variant == BASE else f"{cell} [{variant}]"
    return f"{name} #{trial}" if trial else name
