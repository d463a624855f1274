"""What was asked of a night, and which cells that means."""

import shlex
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.model import Cell
from runner.cell.policy import read_policy
from runner.cell.variant import BASE
from runner.evidence.ledger.exclusions import read_exclusions, retired_cells
from runner.evidence.verdict import Mode
from runner.run.request import Order, RunRequest, Workplace
from runner.schedule.capacity import Jobs
from runner.schedule.journal import Journal
from runner.schedule.night.state import StateFolder
from runner.schedule.stop import UsageGuard
from runner.util.errors import UserError, suggestion
from runner.world.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class NightRequest:
    corpus: Corpus
    state: StateFolder
    cells: tuple[str, ...] = ()
    everything: bool = False
    variants: tuple[str, ...] = (BASE,)
    until_decided: bool = False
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
    jobs: Jobs = field(default_factory=Jobs)
    cluster: str | None = None
    """The address of a Dask scheduler."""
    without_cluster: bool = False
    """Go on even if a cluster's workers may hold some of the night's results."""
    wait_for_reset: bool = False
    max_plan_use: float | None = None
    """In percent."""
    until: float | None = None
    """Unix seconds."""
    any_branch: bool = False
    min_pass_rate: float | None = None

    @property
    def has_selection(self) -> bool:
        return self.everything or bool(self.cells)

    @property
    def rehearsed(self) -> bool:
        return self.mode is not Mode.LIVE

    @property
    def guard(self) -> UsageGuard:
        return UsageGuard(self.state.path, self.rehearsed, self.allow_banner)

    @property
    def journal(self) -> Journal:
        return replace(self.state.journal(self.corpus, self.rehearsed), guard=self.guard)

    @property
    def strays(self) -> Path:
        """A journal for each archived night, of the runs that a cluster may still hold."""
        return self.state.path / "strays" / ("rehearsal" if self.rehearsed else "live")

    def address(self, run_id: str) -> str:
        """What to type for a run of this night, where a command takes one."""
        usual = not self.rehearsed or self.state == StateFolder.of(self.corpus)
        return run_id if usual else shlex.quote(str(self.journal.runs / run_id))

    def order(self, cell: Cell, night: str, snapshot: Snapshot) -> Order:
        request = RunRequest(
            cell=cell.name,
            variant=cell.variant,
            night=night,
            sequential_test=self.until_decided,
            mode=self.mode,
            no_isolation=self.no_isolation,
            budget=self.budget,
            task=self.task and snapshot.include(self.task),
        )
        workplace = Workplace(self.corpus.root, self.journal.runs, (self.state.path,))
        return Order(request, snapshot, workplace)


def selected_cells(request: NightRequest) -> list[str]:
    """In the order given. Without `--cell`, all that are not retired."""
    corpus = request.corpus
    if request.everything and request.cells:
        raise UserError("--all cannot be combined with --cell", "give one or the other")
    exclusions, policy = read_exclusions(corpus.evidence), read_policy(corpus.policy_file)
    for problem in exclusions.problems:
        raise problem

    retired = retired_cells(corpus, exclusions, policy)
    active = [name for name in corpus.names() if name not in retired]
    for name, times in Counter(request.cells).items():
        if times > 1:
            raise UserError(f"duplicate --cell `{name}`", "to run it again, use --trials N")
        if reason := retired.get(name) or policy.why_retired(name):
            raise UserError(f"the cell `{name}` is retired: {reason}")
        if name not in active:
            hint = suggestion(name, active) if active else "the corpus has no cells yet"
            raise UserError(f"unknown cell `{name}`: it is not in {corpus.cells}", hint)
    return list(request.cells) or active
