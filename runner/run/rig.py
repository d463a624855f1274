"""What every part of a run shares: its folders, its reaper, its log, and the way to abort it."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import anyio

from runner.evidence.events import EventLog, Observer
from runner.evidence.folder import Origin, RunFolder
from runner.evidence.receipt import Notice, ProviderFailure
from runner.evidence.verdict import Mode, Reason
from runner.harness.table import HARNESSES
from runner.run import heldout
from runner.run.launch.accounts import Accounts
from runner.run.outcome import Fault, Outcome
from runner.run.plan import Plan
from runner.sandbox.confine import Sandbox, loopback_only
from runner.sandbox.jobs import Command, Reaper
from runner.util.redaction import Redactor
from runner.world.environment import PROXY_VARIABLES, Environment
from runner.world.scratch import Scratch


class AbortedError(Exception):
    """Unwinds to the nearest `Rig.unless_aborted`."""


class Rig:
    def __init__(
        self, plan: Plan, folder: RunFolder, scratch: Scratch, observer: Observer | None
    ) -> None:
        self.plan = plan
        self.cell = plan.cell
        self.folder = folder
        self.scratch = scratch
        self.catalog = scratch.catalog
        self.started_at = time.time()
        self.outcome = Outcome()
        self.environment = Environment(scratch, os.environ, plan.policy.pass_env)
        self.redactor = Redactor(self.environment.secrets)
        self.logins = dict(plan.logins)
        self._secrets: list[set[str]] = []
        self.learn_secrets()
        self.log = EventLog(folder.events, self.redactor, observer)
        self.accounts = Accounts(plan)
        self.staged = scratch.rig / "rehearsal"
        self._scopes: list[anyio.CancelScope] = []
        folder.write_origin(Origin(str(scratch.catalog), str(plan.cell.path), os.getpid()))
        (scratch.root / "run").symlink_to(folder.path)  # How `cellrun ps` finds it.
        heldout.remember(plan, scratch)
        offline = plan.options.mode is Mode.REAL_CLI and not plan.logins
        if offline:
            self._close_the_network()
        self.reaper = Reaper(plan.watchdog, wrapper=loopback_only() if offline else ())

    def abort(self, reason: Reason, detail: str, seat: str | None = None) -> None:
        """Make the run INVALID and cut it short. The first fault is the one that counts."""
        if self.outcome.fault is None:
            self.outcome.fault = Fault(reason, self.redactor.text(detail), seat)
            self.log.emit("aborted", reason=reason, detail=detail, seat=seat)
        for scope in self._scopes:
            scope.cancel()

    def fail(self, reason: Reason, detail: str, seat: str | None = None) -> NoReturn:
        """`abort`, from the flow itself."""
        self.abort(reason, detail, seat)
        raise AbortedError

    @contextlib.contextmanager
    def unless_aborted(self) -> Iterator[None]:
        """An abort cancels what is inside. What follows still runs, to leave things tidy."""
        with anyio.CancelScope() as scope, contextlib.suppress(AbortedError):
            self._scopes.append(scope)
            if self.outcome.fault:
                scope.cancel()
            yield

    def notice(self, kind: str, text: str, owner: str | None = None) -> None:
        notice = Notice(kind, self.redactor.text(text), owner)
        if notice not in self.outcome.notices:
            self.outcome.notices.append(notice)
            self.log.emit("notice", about=kind, text=text, owner=owner)

    def learn_secrets(self) -> bool:
        """Redact the logins as they are now. True if they have changed since the run began."""
        now = {
            each for name, login in self.logins.items() for each in HARNESSES[name].secrets(login)
        }
        if now not in self._secrets:
            self._secrets.append(now)
            self.redactor.add(now)
        return len(self._secrets) > 1

    def redacted_failure(self, failure: ProviderFailure) -> ProviderFailure:
        return replace(failure, message=self.redactor.text(failure.message))

    def shell(
        self,
        script: str,
        owner: str,
        home: Path,
        *,
        cwd: Path | None = None,
        given: Mapping[str, str] | None = None,
        declared: Mapping[str, str] | None = None,
    ) -> Command:
        """A command of the cell, with the environment that it is due."""
        rehearsal = {"REHEARSAL": str(self.staged)} if self.plan.rehearsal else {}
        env = self.environment.build(owner, home, rehearsal | dict(given or {}), declared or {})
        return Command([self.environment.shell, "-c", script], env, cwd or self.catalog)

    def home(self, name: str) -> Path:
        """A private home that the team can write to. Make each one before any seat starts."""
        folder = self.scratch.homes / name
        return folder if folder.exists() else self.environment.make_home(folder, name.lstrip("."))

    @functools.cached_property
    def judge_sandbox(self) -> Sandbox:
        return heldout.judge_sandbox(self.plan, self.scratch)

    def _close_the_network(self) -> None:
        """Where no network namespace can be had, a proxy that is not there does most of its job."""
        for name in PROXY_VARIABLES:
            direct = name.upper() == "NO_PROXY"
            self.environment.common[name] = (
                "127.0.0.1,localhost" if direct else "http://127.0.0.1:9"
            )
