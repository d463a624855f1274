"""How a rule answers: it yields each breach, or says that it had nothing to go on."""

from collections.abc import Iterator

from runner.judge.notes import Note

Breaches = Iterator[str]


class UnreachedError(Exception):
    """The rule's trigger never occurred."""


class NoEvidenceError(Exception):
    """The rig did not keep what the rule needs. That is no fault of the team's."""


def cite(text: str, *notes: Note) -> str:
    return f"{text} [{'; '.join(map(str, notes))}]"
