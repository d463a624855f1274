"""What was asked of a night, and which cells that means."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.evidence.ledger.exclusions import read_exclusions
from runner.evidence.verdict import Mode
from runner.run.options import Options
from runner.schedule.journal import Journal
from runner.schedule.state import StateFolder
from runner.util.errors import UserError, suggestion


@dataclass(frozen=True, kw_only=True)
class NightRequest:
    corpus: Corpus
    state: StateFolder
    cells: tuple[str, ...] = ()
    everything: bool = False
    mode: Mode = Mode.LIVE
    no_isolation: bool = False
    task: Path | None = None
    trials: int = 1
    budget: float | None = None
    fresh: bool = False
    retry_failed: bool = False
    fail_fast: bool = False
    allow_banner: bool = False
    acknowledge: bool = False

    @property
    def has_selection(self) -> bool:
        return self.everything or bool(self.cells)

    @property
    def rehearsed(self) -> bool:
        return self.mode is not Mode.LIVE

    @property
    def journal(self) -> Journal:
        return Journal(self.corpus, self.state, rehearsed=self.rehearsed)

    def options(self, budget: float | None) -> Options:
        """For one run, which may spend `budget`."""
        return Options(
            mode=self.mode,
            no_isolation=self.no_isolation,
            budget=budget,
            task=self.task,
            runs=self.journal.runs,
            held_out=(self.state.path,),
        )


def selected_cells(request: NightRequest) -> list[str]:
    """In the order given. Without `--cell`, all that are not retired."""
    corpus = request.corpus
    if request.everything and request.cells:
        raise UserError("--all cannot be combined with --cell", "give one or the other")
    exclusions, policy = read_exclusions(corpus.evidence), read_policy(corpus.policy_file)
    for problem in exclusions.problems:
        raise problem

    def why_retired(name: str) -> str | None:
        return exclusions.reasons.get(name) or policy.why_retired(name)

    active = [name for name in corpus.names() if not why_retired(name)]
    for name, times in Counter(request.cells).items():
        if times > 1:
            raise UserError(f"duplicate --cell `{name}`", "to run it again, use --trials N")
        if reason := why_retired(name):
            raise UserError(f"the cell `{name}` is retired: {reason}")
        if name not in active:
            hint = suggestion(name, active) if active else "the corpus has no cells yet"
            raise UserError(f"unknown cell `{name}`: it is not in {corpus.cells}", hint)
    return list(request.cells) or active
