"""What a night would do, worked out without starting or writing anything."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from runner.cell.canonical.members import TeamMember
from runner.cell.policy import Policy, read_policy
from runner.cell.profile import Broken, Profile, profile_cell, profile_of
from runner.cell.variant import BASE, label
from runner.cell.varying import MisfitError, require_no_slip, vary
from runner.evidence.ledger.history import live_runs, read_ledger
from runner.provider.prices import Prices
from runner.run.plan import cell_to_run, task_variant
from runner.run.request import Order
from runner.schedule.arms import DECIDED, is_decided, rotated
from runner.schedule.budget import Budget
from runner.schedule.capacity import Needs
from runner.schedule.estimate import Estimate, estimate, waited_out
from runner.schedule.journal import Attempt
from runner.schedule.night.request import NightRequest
from runner.schedule.night.resume import Standing, Wanted, standing
from runner.spec.place import SourceError
from runner.util.errors import UserError
from runner.world.operator_values import operator_values
from runner.world.snapshot import Snapshot


@dataclass(frozen=True)
class Item:
    """A cell in one arm."""

    profile: Profile
    wanted: Wanted
    standing: Standing
    estimate: Estimate
    """For one run."""
    needs: Needs
    members: Sequence[TeamMember] | None = None
    """The agents of its built world, if only that could tell them."""

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def variant(self) -> str:
        return self.profile.cell.variant

    @property
    def label(self) -> str:
        return self.profile.cell.label


@dataclass(frozen=True)
class LeftOut:
    """A variant is not for a cell."""

    cell: str
    variant: str
    why: str


@dataclass(frozen=True)
class Agenda:
    request: NightRequest
    night: str
    """Its id, which lasts through its resumes."""
    items: tuple[Item, ...]
    broken: tuple[Broken, ...]
    left_out: tuple[LeftOut, ...]
    attempts: tuple[Attempt, ...]
    """The night's so far. None with `--fresh`."""
    prices: Prices
    ledger_problems: tuple[SourceError, ...]

    @property
    def idle_arms(self) -> list[LeftOut]:
        """One reason for each variant that applies to none of the cells."""
        used = {item.variant for item in self.items}
        return [*{it.variant: it for it in self.left_out[::-1] if it.variant not in used}.values()]

    @property
    def by_cell(self) -> list[list[Item]]:
        arms: dict[str, list[Item]] = {}
        for item in self.items:
            arms.setdefault(item.name, []).append(item)
        return list(arms.values())

    @property
    def queue(self) -> list[tuple[Item, int]]:
        """Every cell's first trial, then every second: a night cut short has seen each cell.

        A cell's arms follow one another, so that whatever drifts in a night is alike for them.
        """
        cells = self.by_cell
        due = {(it.label, trial) for it in self.items for trial in it.standing.due}
        return [
            (item, trial)
            for trial in range(1, self.request.trials + 1)
            for place, arms in enumerate(cells)
            for item in rotated(arms, place + trial - 1)
            if (item.label, trial) in due
        ]

    @property
    def is_decided(self) -> bool:
        """Whether the sequential test was settled by the trials that are over."""
        if not (self.request.until_decided and (queue := self.queue)):
            return False
        results = (
            item.wanted.result_of(each)
            for item in self.items
            for each in self.attempts
            if (each.cell, each.variant) == (item.name, item.variant)
        )
        return is_decided(filter(None, results), self.request.variants, queue[0][1] - 1)

    def without_needless_trials(self) -> Self:
        """For a preview. A night that runs keeps them, and says why it did not reach them."""
        if not self.is_decided:
            return self
        done = (
            replace(it, standing=replace(it.standing, due=(), why=DECIDED)) for it in self.items
        )
        return replace(self, items=tuple(done))

    def order_in_place(self, item: Item) -> Order:
        """For a look at what its run would need."""
        cell = item.profile.cell
        return self.request.order(cell, self.night, Snapshot.in_place(cell, self.request.corpus))

    def budget(self) -> Budget:
        return Budget(self.request.budget, self.prices, self.attempts)


def make_agenda(request: NightRequest, names: Sequence[str], *, builds: bool = False) -> Agenda:
    """With `builds`, it runs the steps of a cell whose team they may declare."""
    corpus, policy = request.corpus, read_policy(request.corpus.policy_file)
    prices, ledger = Prices(policy.prices), read_ledger(corpus.evidence)
    history = live_runs(corpus, ledger, regrades=False)
    task, untimed = task_variant(request.task), waited_out(corpus, history)
    counted = () if request.fresh else tuple(request.journal.read())

    def item(profile: Profile) -> Item:
        cell = profile.cell
        values = operator_values(cell, policy, os.environ)
        wanted = Wanted(profile.digests, request.mode, task, cell.variant_digest, values)
        own = [it for it in counted if (it.cell, it.variant) == (cell.name, cell.variant)]
        stands = standing(own, wanted, request.trials, request.retry_failed, request.address)
        members = None
        if builds and stands.due and cell.team_is_open:
            from runner.run.canonical.foresight import foresee

            order = request.order(cell, "", Snapshot.in_place(cell, corpus))
            if members := foresee(order):
                profile = profile_of(cell_to_run(order, members)[0], profile.digests)
        needs = Needs.of(cell, profile.launches, policy, request.mode)
        expected = estimate(profile, history, prices, untimed)
        return Item(profile, wanted, stands, expected, needs, members)

    found = [each for name in names for each in _arms(request, policy, name)]
    for name in filter(policy.variants.__contains__, request.variants):
        cells = (it.cell for it in found if isinstance(it, Profile) and it.cell.variant == name)
        require_no_slip(policy.variants[name], [cell.as_written for cell in cells], corpus)
    return Agenda(
        request=request,
        night=next((each.night for each in counted if each.night), None) or _new_night(),
        items=tuple(item(each) for each in found if isinstance(each, Profile)),
        broken=tuple(each for each in found if isinstance(each, Broken)),
        left_out=tuple(each for each in found if isinstance(each, LeftOut)),
        attempts=counted,
        prices=prices,
        ledger_problems=ledger.problems,
    )


def _arms(request: NightRequest, policy: Policy, name: str) -> Iterator[Profile | Broken | LeftOut]:
    written = profile_cell(request.corpus, policy, name)
    if isinstance(written, Broken):
        yield written
        return
    for variant in request.variants:
        try:
            cell = vary(written.cell, policy, variant)
            yield written if variant == BASE else profile_of(cell, written.digests)
        except MisfitError as error:
            yield LeftOut(name, variant, error.message)
        except UserError as error:
            yield Broken(label(name, variant), error)


def _new_night() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"
