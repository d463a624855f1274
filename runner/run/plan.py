"""Everything that can be decided, or refused, before anything starts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import Digests, digests, file_digest
from runner.cell.load import LARGEST_TASK, kickoff_text
from runner.cell.model import Cell
from runner.cell.policy import Policy, read_policy
from runner.cell.scan import FoundLaunch, LaunchScan, Role, scan_cell
from runner.evidence.verdict import Mode
from runner.harness.base import Login
from runner.harness.table import HARNESSES
from runner.provider.prices import Prices
from runner.rehearsal.script import Rehearsal, read_rehearsal
from runner.run.options import Options
from runner.sandbox.confine import Isolation, best_isolation
from runner.util.errors import UserError
from runner.util.text import read_text
from runner.world.scratch import PREFIX

TESTED_CLIS = "CELLRUN_TESTED_CLIS"
"""A folder with `claude` and `codex` that `--real-cli` prefers to those on PATH."""

_GRACE = 180.0


@dataclass(frozen=True)
class Plan:
    cell: Cell
    corpus: Corpus
    options: Options
    policy: Policy
    scan: LaunchScan
    digests: Digests
    isolation: Isolation
    rehearsal: Rehearsal | None
    kickoff: str | None
    task_variant: str | None
    clis: Mapping[str, Path | None]
    """For each harness whose real CLI will run, where it is. None if it is missing."""
    logins: Mapping[str, Login]
    """For each harness that will be paid for, who pays."""

    @property
    def runs(self) -> Path:
        return (self.options.runs or self.corpus.runs).absolute()

    @property
    def watchdog(self) -> float:
        """Seconds after which the supervisor itself counts as stuck."""
        grace = float(os.environ.get("CELLRUN_WATCHDOG_GRACE") or _GRACE)
        return self.cell.timeout + sum(judge.timeout for judge in self.cell.judges) + grace

    def mode_of(self, owner: str) -> Mode:
        judging = owner.startswith("judge:") or owner in self.cell.asked_seats
        return Mode.LIVE if judging and self.options.live_judges else self.options.mode


def make_plan(cell: Cell, corpus: Corpus, options: Options) -> Plan:
    """Raises a `UserError` for a run that must not start."""
    policy, scan = read_policy(corpus.policy_file), scan_cell(cell)
    if options.judges_only:
        scan = scan.of(Role.JUDGE)
    if options.scores:
        scan = scan.without_graders()
    paid = [found for found in scan.launches if _is_paid(found, cell, options)]
    real = scan.launches if options.mode is Mode.REAL_CLI else paid
    clis = {
        name: options.clis.get(name) or find_cli(name, options.mode) for name in _harnesses(real)
    }
    if options.budget is not None:
        _require_prices(scan, policy)
    rehearsing = options.mode is not Mode.LIVE
    live_team = bool(cell.seats) and not (rehearsing or options.judges_only)
    return Plan(
        cell=cell,
        corpus=corpus,
        options=options,
        policy=policy,
        scan=scan,
        digests=digests(cell),
        isolation=_isolation(options, policy, required=live_team or bool(paid)),
        rehearsal=read_rehearsal(cell, options.variation.scripts) if rehearsing else None,
        kickoff=_kickoff(cell, options.task),
        task_variant=f"{options.task.name} {file_digest(options.task)}" if options.task else None,
        clis=clis,
        logins={
            name: HARNESSES[name].choose_login(os.environ, policy.logins.get(name))
            for name in _harnesses(paid)
            if clis[name]
        },
    )


def find_cli(name: str, mode: Mode) -> Path | None:
    """The real CLI, and never the launcher of a run that this one is nested in."""
    folders = [each for each in os.environ.get("PATH", "").split(":") if PREFIX not in each]
    if mode is Mode.REAL_CLI and os.environ.get(TESTED_CLIS):
        folders.insert(0, os.environ[TESTED_CLIS])
    found = shutil.which(name, path=":".join(folders))
    return Path(found).absolute() if found else None


def _harnesses(launches: list[FoundLaunch] | tuple[FoundLaunch, ...]) -> list[str]:
    return sorted({found.launch.harness for found in launches})


def _is_paid(found: FoundLaunch, cell: Cell, options: Options) -> bool:
    judging = found.script.role is Role.JUDGE or found.script.owner in cell.asked_seats
    return options.mode is Mode.LIVE or (judging and options.live_judges)


def _isolation(options: Options, policy: Policy, *, required: bool) -> Isolation:
    if options.no_isolation:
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
        if (model := found.launch.model) and "$" not in model and not prices.knows(model):
            raise UserError(
                f"{found.script.path}:{found.line}: `{model}` is unpriced, so no budget can hold",
                f'add price "{model}" input=... output=... to cellrun.kdl',
            )


def _kickoff(cell: Cell, task: Path | None) -> str | None:
    if task is None:
        return kickoff_text(cell.kickoff) if cell.kickoff else None
    if not cell.kickoff:
        raise UserError(f"{cell.name} has no kickoff for --task to replace")
    if not (text := read_text(task, LARGEST_TASK)).strip():
        raise UserError(f"{task} is empty")
    return text
