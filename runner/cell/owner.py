"""Whose a process or a model launch is."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class OwnerKind(enum.StrEnum):
    """Each value is the prefix of an owner as receipts and $CELLRUN_OWNER spell it."""

    STEP = "step:"
    JUDGE = "judge:"
    AGENT = ""
    """A seat, or one of its tasks."""


@dataclass(frozen=True)
class Owner:
    name: str
    kind: OwnerKind = OwnerKind.AGENT

    @classmethod
    def step(cls, label: str) -> Owner:
        return cls(label, OwnerKind.STEP)

    @classmethod
    def judge(cls, identifier: str) -> Owner:
        return cls(identifier, OwnerKind.JUDGE)

    @classmethod
    def parse(cls, text: str) -> Owner:
        kind = next(kind for kind in OwnerKind if text.startswith(kind))
        return cls(text.removeprefix(kind), kind)

    def __str__(self) -> str:
        return f"{self.kind}{self.name}"
