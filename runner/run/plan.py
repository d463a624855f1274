"""Everything that can be decided, or refused, before anything starts. It holds no credential."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.canonical.members import TeamMember
from runner.cell.digests import Digests, digests, file_digest
from runner.cell.grammar.confinement import DEFAULT_LIMITS
from runner.cell.load import LARGEST_TASK, kickoff_text
from runner.cell.model import Cell
from runner.cell.owner import Owner
from runner.cell.policy import Policy, read_policy
from runner.cell.scan import FoundLaunch, LaunchScan, Role, Route, scan_cell
from runner.cell.strangers import strangers
from runner.cell.varying import narrowed, vary
from runner.evidence.verdict import Hermetic, Mode
from runner.harness.base import Harness
from runner.judge.breakage import flaws
from runner.provider.prices import Prices
from runner.rehearsal.script import Rehearsal, read_rehearsal
from runner.run.allowance import Allowance
from runner.run.clock import MOST_LOST_TIME
from runner.run.request import Order, RunRequest, Workplace
from runner.sandbox.confine import Isolation, best_isolation, loopback_only
from runner.util.errors import UserError
from runner.util.text import read_text
from runner.world.operator_values import operator_values
from runner.world.scratch import PREFIX
from runner.world.snapshot import Snapshot

TESTED_CLIS = "CELLRUN_TESTED_CLIS"
"""A folder of CLIs that `--real-cli` prefers to those on PATH."""

_GRACE = 180.0


@dataclass(frozen=True)
class Identity:
    """What tells this run from others of the same cell. A receipt has each of these fields."""

    variant: str
    variant_digest: str | None
    skipped_judges: tuple[str, ...]
    task_variant: str | None
    environment: Mapping[str, str] | None
    night: str | None
    trial: int | None
    sequential_test: bool


@dataclass(frozen=True)
class Plan:
    request: RunRequest
    snapshot: Snapshot
    workplace: Workplace
    cell: Cell
    policy: Policy
    scan: LaunchScan
    digests: Digests
    isolation: Isolation
    rehearsal: Rehearsal | None
    kickoff: str | None
    identity: Identity
    clis: Mapping[str, Path | None]
    """For each harness whose real CLI will run, where it is. None if it is missing."""
    paid: tuple[FoundLaunch, ...]
    """The launches that would reach a provider."""
    regrade_of: str | None = None
    allowance: Allowance | None = None
    """It replaces the request's budget, in a run that shares that with others."""

    @property
    def order(self) -> Order:
        return Order(self.request, self.snapshot, self.workplace)

    @property
    def budget(self) -> float | None:
        return self.allowance.usd if self.allowance else self.request.budget

    @property
    def watchdog(self) -> float:
        """Seconds after which the supervisor itself counts as stuck."""
        grace = float(os.environ.get("CELLRUN_WATCHDOG_GRACE") or _GRACE)
        grace += sum(2 * it.timeout for it in self.cell.setups)  # It may first wait for another's.
        return self.cell.longest + grace + (MOST_LOST_TIME if self.clis or self.paid else 0)

    @property
    def limits(self) -> dict[str, int]:
        return {**DEFAULT_LIMITS, **self.policy.limits, **self.cell.limits}

    @property
    def hermetic(self) -> Hermetic | None:
        """It is about a team, so a cell without one is never hermetic."""
        is_asked = self.cell.allowed_hosts is not None or self.policy.allowed_hosts is not None
        return hermetic_level(self.isolation) if is_asked and self.cell.seats else None

    @property
    def is_offline(self) -> bool:
        """A real CLI that only rehearses is kept from the network. `hermetic` has its own gate."""
        return self.request.mode is Mode.REAL_CLI and not (self.paid or self.hermetic)

    @property
    def allowed_hosts(self) -> tuple[str, ...]:
        """Those that the cell and the policy name. Each login adds its own."""
        return (*(self.cell.allowed_hosts or ()), *(self.policy.allowed_hosts or ()))

    def mode_of(self, owner: Owner) -> Mode:
        paid = self.request.live_judges and self.cell.is_judging(owner)
        return Mode.LIVE if paid else self.request.mode


def make_plan(order: Order, built: Sequence[TeamMember] | None = None) -> Plan:
    """Raises a `UserError` for a run that must not start. `built` is a canonical team."""
    request, root = order.request, order.snapshot.root
    cell, policy = cell_to_run(order, built)
    scan = scan_cell(cell)
    if request.regrade:
        scan = scan.of(Role.JUDGE, graders=not request.regrade.scores)
    paid = tuple(found for found in scan.launches if _is_paid(found, cell, request))
    for flaw in flaws(cell, scan):
        raise flaw
    if request.budget is not None:
        _require_prices(scan, policy)
    rehearsing, task = request.mode is not Mode.LIVE, request.task and root / request.task
    for stranger in strangers(cell, scan) if rehearsing else ():
        raise stranger.place.error(
            f"{stranger.message}, so a rehearsal would not be free", stranger.hint
        )
    _require_personas_delivered(cell, scan)
    scripted = (it for it in scan.launches if it.launch.cli.is_built_in)
    live_team = bool(cell.seats) and not (rehearsing or request.regrade)
    scripts = {name: root / path for name, path in request.variation.scripts.items()}
    return Plan(
        request=request,
        snapshot=order.snapshot,
        workplace=order.workplace,
        cell=cell,
        policy=policy,
        scan=scan,
        digests=digests(cell),
        isolation=_isolation(request, policy, required=live_team or bool(certain(paid))),
        rehearsal=read_rehearsal(cell, scripts) if rehearsing else None,
        kickoff=_kickoff(cell, task),
        identity=identity_of(order, cell, policy),
        clis={
            it.name: order.workplace.clis.get(it.name) or find_cli(it.name, request.mode)
            for it in certain((*paid, *(scripted if request.mode is Mode.REAL_CLI else ())))
        },
        paid=paid,
    )


def cell_to_run(order: Order, built: Sequence[TeamMember] | None = None) -> tuple[Cell, Policy]:
    """The snapshot's cell, with all that the request changes in it."""
    request, snapshot = order.request, order.snapshot
    cell = replace(snapshot.load_cell(request.host, built), name=request.cell)
    policy = read_policy(snapshot.root / snapshot.policy_file)
    cell = vary(cell, policy, request.variant)
    if request.regrade and request.regrade.seats is not None:
        cell = narrowed(cell, request.regrade.seats, request.regrade.skipped_judges)
    return replace(request.variation.apply(cell), timeout=request.timeout or cell.timeout), policy


def identity_of(order: Order, cell: Cell, policy: Policy) -> Identity:
    request, varied = order.request, cell.varied
    return Identity(
        variant=cell.variant,
        variant_digest=cell.variant_digest,
        skipped_judges=varied.skipped_judges if varied else (),
        task_variant=task_variant(request.task and order.snapshot.root / request.task),
        environment=operator_values(cell, policy, os.environ),
        night=request.night,
        trial=request.trial,
        sequential_test=request.sequential_test,
    )


def require_clis(plan: Plan) -> None:
    for harness in (plan.cell.harnesses[name] for name, cli in plan.clis.items() if cli is None):
        raise UserError(
            f"{plan.cell.label} needs `{harness.name}`, which is not on PATH",
            harness.how_to_install(),
        )


def hermetic_level(isolation: Isolation) -> Hermetic:
    is_whole = isolation is Isolation.BUBBLEWRAP and loopback_only()
    return Hermetic.FULL if is_whole else Hermetic.PARTIAL


def what_hermetic_lacks(isolation: Isolation) -> str:
    lacks = {
        "the home folder is not hidden": isolation is Isolation.NONE,
        "daemons' sockets can be reached": isolation is not Isolation.BUBBLEWRAP,
        "a program that ignores the proxy can reach the network": not loopback_only(),
    }
    return "; ".join(text for text, holds in lacks.items() if holds)


def certain(launches: Iterable[FoundLaunch]) -> list[Harness]:
    """The harnesses that a run cannot do without. Any other is looked for when it is launched."""
    direct = {each.launch.cli for each in launches if each.route is Route.DIRECT}
    return sorted(direct, key=lambda each: (each.name, each.provider.name))


def task_variant(task: Path | None) -> str | None:
    return f"{task.name} {file_digest(task)}" if task else None


def _is_paid(found: FoundLaunch, cell: Cell, request: RunRequest) -> bool:
    owner = found.script.owner
    judging = found.script.role is Role.JUDGE or (owner is not None and cell.is_judging(owner))
    return request.mode is Mode.LIVE or (judging and request.live_judges)


def find_cli(name: str, mode: Mode) -> Path | None:
    """The real CLI, and never the launcher of a run that this one is nested in."""
    folders = [each for each in os.environ.get("PATH", "").split(":") if PREFIX not in each]
    if mode is Mode.REAL_CLI and os.environ.get(TESTED_CLIS):
        folders.insert(0, os.environ[TESTED_CLIS])
    found = shutil.which(name, path=":".join(folders))
    return Path(os.path.abspath(found)) if found else None


def _isolation(request: RunRequest, policy: Policy, *, required: bool) -> Isolation:
    if request.no_isolation:
        return Isolation.NONE
    if best_isolation() is Isolation.NONE and required and not policy.no_isolation:
        raise UserError(
            "the judges cannot be hidden from the team here: neither bubblewrap nor Landlock works",
            "install bubblewrap and allow user namespaces; or accept the risk with --no-isolation, "
            "or with `no-isolation` in cellrun.kdl",
        )
    return best_isolation()


def _require_prices(scan: LaunchScan, policy: Policy) -> None:
    prices = Prices(policy.prices)
    for found in scan.launches:
        model, harness = found.launch.model, found.launch.cli
        if not harness.is_built_in:
            raise UserError(
                f"{found.script.path}:{found.line}: `{harness.name}` is unpriced, since cellrun "
                "cannot read what a declared CLI uses, so no budget can hold",
                "leave out --budget, and set a limit with its provider",
            )
        if model and "$" not in model and not harness.price_model(model, prices):
            raise UserError(
                f"{found.script.path}:{found.line}: `{model}` is unpriced, so no budget can hold",
                f'add price "{model}" input=... output=... to cellrun.kdl, '
                "or name it in `free-models`",
            )


def _require_personas_delivered(cell: Cell, scan: LaunchScan) -> None:
    for seat in (each for each in cell.seats if each.persona):
        if (launch := scan.seat_launch(seat.id)) and not launch.cli.is_built_in:
            raise seat.place.error(
                f"cellrun cannot give a `persona` to the declared CLI `{launch.harness}`",
                "put it in a file of the workspace that this CLI reads",
            )


def _kickoff(cell: Cell, task: Path | None) -> str | None:
    if task is None:
        return kickoff_text(cell.kickoff) if cell.kickoff else None
    if not cell.kickoff:
        raise UserError(f"{cell.name} has no kickoff for --task to replace")
    if cell.kickoff.place.path != cell.path:
        raise UserError(f"the variant `{cell.variant}` has a task of its own", "leave out --task")
    if not (text := read_text(task, LARGEST_TASK)).strip():
        raise UserError(f"{task} is empty")
    return text
