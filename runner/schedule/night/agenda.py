"""What a night would do, worked out without starting or writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.cell.policy import read_policy
from runner.cell.profile import Broken, Profile, profile_cell
from runner.evidence.ledger.history import live_runs, read_ledger
from runner.provider.prices import Prices
from runner.run.plan import task_variant
from runner.schedule.budget import Budget
from runner.schedule.estimate import Estimate, estimate
from runner.schedule.journal import Attempt
from runner.schedule.night.request import NightRequest
from runner.schedule.night.resume import Standing, Wanted, standing
from runner.spec.place import SourceError


@dataclass(frozen=True)
class Item:
    profile: Profile
    wanted: Wanted
    standing: Standing
    estimate: Estimate
    """For one run."""

    @property
    def name(self) -> str:
        return self.profile.name


@dataclass(frozen=True)
class Agenda:
    request: NightRequest
    items: tuple[Item, ...]
    broken: tuple[Broken, ...]
    attempts: tuple[Attempt, ...]
    """The night's so far. None with `--fresh`."""
    prices: Prices
    ledger_problems: tuple[SourceError, ...]

    @property
    def queue(self) -> list[tuple[Item, int]]:
        """Every cell's first trial, then every second: a night cut short has seen each cell."""
        owed = [(item, trial) for item in self.items for trial in item.standing.due]
        return sorted(owed, key=lambda each: each[1])

    def budget(self) -> Budget:
        return Budget(self.request.budget, self.prices, self.attempts)


def make_agenda(request: NightRequest, names: Sequence[str]) -> Agenda:
    corpus, task = request.corpus, request.task
    prices = Prices(read_policy(corpus.policy_file).prices)
    ledger = read_ledger(corpus.evidence)
    history = live_runs(corpus, ledger, regrades=False)
    variant = task_variant(task)
    counted = () if request.fresh else tuple(request.journal.read())

    def item(profile: Profile) -> Item:
        wanted = Wanted(profile.digests, request.mode, variant)
        own = [attempt for attempt in counted if attempt.cell == profile.name]
        stands = standing(own, wanted, request.trials, request.retry_failed, request.address)
        return Item(profile, wanted, stands, estimate(profile, history, prices))

    found = [profile_cell(corpus, name) for name in names]
    return Agenda(
        request=request,
        items=tuple(item(each) for each in found if isinstance(each, Profile)),
        broken=tuple(each for each in found if isinstance(each, Broken)),
        attempts=counted,
        prices=prices,
        ledger_problems=ledger.problems,
    )
