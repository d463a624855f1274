"""A night's memory. A run is noted before it starts, so a resume finds it wherever we died."""

from __future__ import annotations

import contextlib
import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder, find_run, new_run_id
from runner.evidence.ledger.history import stored_receipts
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import Notice, ProviderFailure, Receipt, read_receipt
from runner.evidence.verdict import JudgeState, Reason, Verdict
from runner.run.history import read_events
from runner.schedule.state import StateFolder
from runner.util import codec
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.text import read_text

SCHEMA = 1

_LARGEST_ATTEMPT = 256 << 20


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
    settled: bool = False
    """Its evidence is recorded, and `STOPPED` is written if it called for that."""
    receipt: Receipt | None = None
    remains: Remains = Remains()
    """For a run that left no receipt."""
    regrade: Receipt | None = None
    """The latest regrade in which every gating judge ran."""


@dataclass(frozen=True)
class Journal:
    """Rehearsals have their own, so they never skip, archive or use the budget of a paid run."""

    corpus: Corpus
    state: StateFolder
    rehearsed: bool

    @property
    def folder(self) -> Path:
        return self.state.path / ("rehearsal" if self.rehearsed else "live")

    @property
    def runs(self) -> Path:
        return self.folder / "runs" if self.rehearsed else self.corpus.runs

    @property
    def recorder(self) -> Recorder:
        return Recorder(self.corpus, self.folder / "evidence" if self.rehearsed else None)

    def address(self, run_id: str) -> str:
        """What to type for a run of this night, where a command takes one."""
        usual = not self.rehearsed or self.state == StateFolder.of(self.corpus)
        return run_id if usual else shlex.quote(str(self.runs / run_id))

    def run_folder(self, attempt: Attempt) -> RunFolder:
        return RunFolder(self.runs / attempt.run_id)

    def read(self) -> list[Attempt]:
        """In order, with what their runs' folders have gained since. It writes nothing."""
        stored = sorted(map(_read_attempt, self.folder.glob("attempts/[0-9]*.json")), key=_number)
        regrades = dict(self._regrades({each.run_id for each in stored})) if stored else {}
        return [
            replace(self.found(each), regrade=regrades.get(each.run_id, each.regrade))
            for each in stored
        ]

    def found(self, attempt: Attempt) -> Attempt:
        if attempt.settled:
            return attempt
        run = self.run_folder(attempt)
        if run.receipt.exists():
            return replace(attempt, receipt=read_receipt(run.receipt))
        return replace(attempt, remains=_remains(run))

    def begin(self, number: int, cell: str, trial: int) -> Attempt:
        attempt = Attempt(number=number, run_id=new_run_id(cell), cell=cell, trial=trial)
        self.write(attempt)
        return attempt

    def write(self, attempt: Attempt) -> None:
        self._path(attempt).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(self._path(attempt), json.dumps(codec.encode(attempt)) + "\n", sync=True)

    def forget(self, attempt: Attempt) -> None:
        """For a run that was refused before anything started."""
        self._path(attempt).unlink()

    def _path(self, attempt: Attempt) -> Path:
        return self.folder / "attempts" / f"{attempt.number:06d}.json"

    def _regrades(self, own: set[str]) -> Iterator[tuple[str, Receipt]]:
        roots: dict[str, str] = {}
        for receipt in stored_receipts(self.runs, besides=own):
            if source := receipt.regrade_of:
                root = roots[receipt.run_id] = roots.get(source, source)
                whole = all(judge.state is not JudgeState.CARRIED for judge in receipt.gating)
                if whole and receipt.verdict is not Verdict.INVALID:
                    yield root, receipt


def find_any_run(corpus: Corpus, written: str) -> RunFolder:
    """`find_run`, among the corpus's runs and those of its rehearsed night."""
    found, errors = [], []
    for runs in (corpus.runs, Journal(corpus, StateFolder.of(corpus), rehearsed=True).runs):
        try:
            found.append(find_run(runs, written))
        except UserError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return max(found, key=lambda run: run.run_id.partition("-")[0])


def _number(attempt: Attempt) -> int:
    return attempt.number


def _read_attempt(path: Path) -> Attempt:
    try:
        attempt = codec.decode(Attempt, json.loads(read_text(path, _LARGEST_ATTEMPT)))
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is damaged: {error}", "remove it, and its cell may run and be paid for again"
        ) from error
    if attempt.schema > SCHEMA:
        raise UserError(f"{path} was written by a newer cellrun", "upgrade cellrun to resume")
    return attempt


def _remains(run: RunFolder) -> Remains:
    usd, errors, notices = Remains.usd, [], []
    # A log that a full disk damaged must not block the resume: what came before still counts.
    with contextlib.suppress(UserError):
        for event in read_events(run):
            said = event.fields
            if event.kind == "spend":
                usd = said["usd"]
            elif event.kind == "notice":
                notices.append(Notice(said["about"], said["text"], said["owner"]))
            elif event.kind == "provider-error":
                error = said["provider"], Reason(said["reason"]), said["text"], said["resets_at"]
                errors.append(ProviderFailure(said["owner"], *error))
    return Remains(usd, tuple(errors), tuple(notices))
