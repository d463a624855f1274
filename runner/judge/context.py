"""What a judge may use, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from runner.bus.message import Message
from runner.cell.grammar.judges import Judge
from runner.cell.model import Cell
from runner.evidence.folder import RunFolder
from runner.evidence.grade import Grade
from runner.evidence.verdict import JudgeState, Reason
from runner.world.setup.installed import Installed

if TYPE_CHECKING:
    from runner.judge.evidence import Evidence


@dataclass(frozen=True)
class Ruling:
    state: JudgeState
    detail: str
    exit_code: int | None = None
    broken: Reason | None = None
    """Why it says nothing of the team: it could not run, had no evidence, or got no verdict."""
    critical_failures: tuple[str, ...] = ()
    grade: Grade | None = None


class JudgeContext(Protocol):
    """One judge's view of a finished run. The caller enforces the judge's time limit."""

    cell: Cell
    catalog: Path
    folder: RunFolder
    judge: Judge
    scripted: bool
    """Whether a model that this judge launches is played by a script."""
    scores: Path | None
    """A person's scores, to take in place of a model's."""
    workshop: Path
    """A folder that `shell` can write to, and that the team never could."""
    installed: list[Installed]
    """The results of the cell's setups."""
    path: str
    """The PATH that `shell` searches."""

    @property
    def evidence(self) -> Evidence: ...

    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        """A block that is cancelled after that long, leaving out time that the runner lost."""

    def why_broken(self, code: int) -> str | None:
        """What is wrong with the judge itself, going by its command's exit code and output."""

    def keep(self, suffix: str, text: str) -> Path:
        """Store a file beside the judge's output, where `shell` can read it."""

    def say(self, text: str) -> None:
        """Add a line to the judge's kept output."""

    async def shell(self, command: str, output: Callable[[bytes], None] | None = None) -> int:
        """Run a command in the judges' sandbox, from the cell's folder. Negative for a signal.

        What it prints goes to `output` if given, and else to the judge's kept output.
        """

    async def ask(
        self, seat: str, question: str, is_answer: Callable[[Message], bool]
    ) -> Message | None:
        """Message a seat and wait for its answer. None once it plainly never will."""
