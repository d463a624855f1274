"""The record of a queue's runs. Each is noted before it starts, so a crash loses no paid result."""

import contextlib
import enum
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.variant import BASE, label
from runner.evidence.events import Noticed, ProviderFailed, Spent, read_events
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.history import stored_receipts
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import Notice, ProviderFailure, Receipt, read_receipt
from runner.evidence.verdict import ExitCode, JudgeState, Verdict
from runner.schedule.stop import UsageGuard
from runner.util import codec
from runner.util.errors import UserError
from runner.util.files import keep_out_of_git, remove_tree
from runner.util.locks import is_locked, lock_folder

SCHEMA = 1
_TEMPORARY = "working-"
_TIME_TO_DIE = 10.0


class Fate(enum.StrEnum):
    RAN = "ran"
    SKIPPED = "skipped"
    """An earlier result stands."""
    REFUSED = "refused"
    LOST = "lost"
    """Its worker died, and left no receipt."""
    OVER_BUDGET = "over-budget"
    OVER_PLAN = "over-plan"
    """Its provider's plan is used up to `--max-plan-use`."""
    OUT_OF_TIME = "out-of-time"
    """It was not expected to finish by `--until`."""
    NOT_REACHED = "not-reached"


HELD_BACK = (Fate.OVER_BUDGET, Fate.OVER_PLAN, Fate.OUT_OF_TIME)


@dataclass(frozen=True)
class Entry:
    cell: str
    trial: int
    fate: Fate
    receipt: Receipt | None = None
    note: str = ""
    variant: str = BASE
    lost_usd: float | None = 0.0
    """What a lost run had spent."""

    @property
    def usd(self) -> float | None:
        return self.receipt.usage.api_equivalent_usd if self.receipt else self.lost_usd

    @property
    def label(self) -> str:
        return label(self.cell, self.variant)

    @property
    def exit_code(self) -> ExitCode:
        if self.receipt:
            # With a note, a limit spoiled it and another kept it from being repeated.
            return ExitCode.STOPPED if self.note else self.receipt.exit_code
        codes = dict.fromkeys(HELD_BACK, ExitCode.STOPPED) | {Fate.NOT_REACHED: ExitCode.PASS}
        return codes.get(self.fate, ExitCode.INVALID)


@dataclass(frozen=True)
class Remains:
    """What the event log of a killed run says."""

    usd: float | None = 0.0
    provider_errors: tuple[ProviderFailure, ...] = ()
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """It keeps its own copy of the outcome, so that removing old runs repeats none."""

    schema: int = SCHEMA
    number: int
    run_id: str
    cell: str
    trial: int
    variant: str = BASE
    night: str | None = None
    worker: str | None = None
    """Its address, on a cluster."""
    is_home: bool = False
    """That worker has since been asked, and holds no more of it."""
    settled: bool = False
    """Its evidence is recorded, and `STOPPED` is written if it called for that."""
    receipt: Receipt | None = None
    remains: Remains = Remains()
    """For a run that left no receipt."""
    regrade: Receipt | None = None
    """The latest regrade in which every gating judge ran."""

    @property
    def is_astray(self) -> bool:
        """Whether a cluster's worker may hold its result."""
        return bool(self.worker) and not (self.receipt or self.is_home)


def awaited(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Those that are astray, and were not made again since."""
    latest = {(it.cell, it.variant, it.trial): it for it in attempts}
    return [it for it in latest.values() if it.is_astray]


@dataclass(frozen=True)
class Journal:
    folder: Path | None
    """None for runs that leave nothing to recover."""
    runs: Path
    recorder: Recorder | None = None
    guard: UsageGuard | None = None

    def run_folder(self, attempt: Attempt) -> RunFolder:
        return RunFolder(self.runs / attempt.run_id)

    def read(self) -> list[Attempt]:
        """In order, with what their runs' folders have gained since. It writes nothing."""
        hint = "remove it, and its cell may run and be paid for again"
        paths = self.folder.glob("attempts/[0-9]*.json") if self.folder else ()
        stored = [codec.read(Attempt, path, "an attempt", SCHEMA, hint) for path in paths]
        regrades = dict(self._regrades({each.run_id for each in stored})) if stored else {}
        return [
            replace(self.found(each), regrade=regrades.get(each.run_id, each.regrade))
            for each in sorted(stored, key=lambda each: each.number)
        ]

    def found(self, attempt: Attempt) -> Attempt:
        """With whatever its run left."""
        if attempt.settled:
            return attempt
        run = self.run_folder(attempt)
        if run.receipt.exists():
            return replace(attempt, receipt=read_receipt(run.receipt))
        return replace(attempt, remains=_remains(run))

    def write(self, attempt: Attempt) -> None:
        if path := self._path(attempt):
            path.parent.mkdir(parents=True, exist_ok=True)
            codec.write(path, attempt, sync=self.recorder is not None)

    def forget(self, attempt: Attempt) -> None:
        """For a run that was refused before anything started."""
        if path := self._path(attempt):
            path.unlink()

    def settle(self, attempt: Attempt) -> Attempt:
        """Each step can be repeated, and the last one records that none needs to be."""
        receipt, seen = attempt.receipt, attempt.receipt or attempt.remains
        if self.guard:
            self.guard.check(
                attempt.run_id, seen.provider_errors, seen.notices, receipt.seats if receipt else ()
            )
        if receipt and self.recorder:
            self.recorder.record(receipt, self.run_folder(attempt))
        self.write(settled := replace(attempt, settled=True))
        return settled

    def recover(self) -> list[Attempt]:
        """Settle what a killed scheduler left, and return those attempts."""
        self._outlast_workers()
        attempts = self.read()
        for attempt in attempts:
            if attempt.settled and attempt.regrade:
                self.write(attempt)
        return [self.settle(attempt) for attempt in attempts if not attempt.settled]

    def _outlast_workers(self) -> None:
        """A worker dies with its scheduler, but may write its receipt in that last moment."""
        deadline = time.monotonic() + _TIME_TO_DIE
        for run in (self.run_folder(each) for each in self.read() if not each.settled):
            while run.is_running and time.monotonic() < deadline:
                time.sleep(0.02)

    def _path(self, attempt: Attempt) -> Path | None:
        return self.folder and self.folder / "attempts" / f"{attempt.number:06d}.json"

    def _regrades(self, own: set[str]) -> Iterator[tuple[str, Receipt]]:
        roots: dict[str, str] = {}
        for receipt in stored_receipts(self.runs, besides=own):
            if source := receipt.regrade_of:
                root = roots[receipt.run_id] = roots.get(source, source)
                whole = all(judge.state is not JudgeState.CARRIED for judge in receipt.gating)
                if whole and receipt.verdict is not Verdict.INVALID:
                    yield root, receipt


@contextlib.contextmanager
def temporary_journal(
    parent: Path, runs: Path, recorder: Recorder | None = None
) -> Iterator[Journal]:
    """One for a single command. Its folder is locked while in use, so a crash can be told."""
    folder = parent / f"{_TEMPORARY}{os.urandom(5).hex()}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        keep_out_of_git(parent)
        with lock_folder(parent):
            folder.mkdir()
            lock = lock_folder(folder)
    except OSError as error:
        raise UserError(f"cannot write to {parent}: {error.strerror}") from error
    try:
        with lock:
            yield Journal(folder, runs, recorder)
    finally:
        # Whatever cannot be recorded now stays, for the next command to try again.
        with contextlib.suppress(OSError, UserError):
            recover_abandoned(parent, runs, recorder)


def recover_abandoned(parent: Path, runs: Path, recorder: Recorder | None) -> list[str]:
    """Settle and remove the temporary journals that nobody holds. Returns the runs recorded."""
    recovered: list[Attempt] = []
    with lock_folder(parent) if parent.is_dir() else contextlib.nullcontext():
        for path, attempts in unsettled_in(parent, runs):
            if not is_locked(path):
                recovered += map(Journal(None, runs, recorder).settle, attempts)
                remove_tree(path)
    return [attempt.run_id for attempt in recovered if attempt.receipt]


def unsettled_in(parent: Path, runs: Path) -> Iterator[tuple[Path, list[Attempt]]]:
    """Each temporary journal, with its attempts whose evidence is not recorded yet."""
    for path in sorted(parent.glob(f"{_TEMPORARY}*")):
        yield path, [each for each in Journal(path, runs).read() if not each.settled]
    # Release 0.1.0 kept an empty file for each attempt, named after its run.
    for path in sorted(filter(Path.is_file, parent.glob("*Z-*"))):
        attempt = Attempt(number=1, run_id=path.name, cell=RunFolder(path).cell, trial=1)
        yield path, [Journal(None, runs).found(attempt)]


def _remains(run: RunFolder) -> Remains:
    usd, errors, notices = Remains.usd, [], []
    # A log that a full disk damaged must not block the resume: what came before still counts.
    with contextlib.suppress(UserError):
        for event in read_events(run):
            match event:
                case Spent():
                    usd = event.usd
                case Noticed(kind, text, owner):
                    notices.append(Notice(kind, text, owner))
                case ProviderFailed(owner, reason, text, provider, resets_at):
                    errors.append(ProviderFailure(owner, provider, reason, text, resets_at))
    return Remains(usd, tuple(errors), tuple(notices))
