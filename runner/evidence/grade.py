"""What a rubric judge found, as a receipt keeps it."""

import enum
from dataclasses import dataclass
from typing import ClassVar


class Label(enum.StrEnum):
    """Who gave the scores."""

    MODEL = "model-labelled"
    SCRIPTED = "scripted"
    PERSON = "person"


@dataclass(frozen=True)
class Score:
    dimension: str
    score: int
    maximum: int
    quote: str
    reason: str


@dataclass(frozen=True)
class Behaviour:
    text: str
    seen: bool
    quote: str


@dataclass(frozen=True, kw_only=True)
class Grade:
    DERIVED: ClassVar = ("total", "maximum")

    label: Label
    grader: str
    """A harness and its model, or a person's name."""
    threshold: int
    scores: tuple[Score, ...]
    required: tuple[Behaviour, ...] = ()
    forbidden: tuple[Behaviour, ...] = ()
    critical: tuple[Behaviour, ...] = ()
    """Only those that the grader saw."""
    strengths: str = ""
    corrections: str = ""
    update: str = ""
    """The change to a rule or to the cell that this result calls for."""
    covers: tuple[str, ...] = ()
    cut: int = 0
    """Characters of evidence that the grader was not shown."""

    @property
    def total(self) -> int:
        return sum(each.score for each in self.scores)

    @property
    def maximum(self) -> int:
        return sum(each.maximum for each in self.scores)
