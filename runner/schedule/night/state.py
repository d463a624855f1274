"""A night's state folder. The manual lists what it holds."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder, find_run
from runner.evidence.ledger.recorder import Recorder
from runner.schedule.journal import Journal
from runner.util.errors import UserError
from runner.util.files import is_inside, keep_out_of_git
from runner.util.locks import is_locked, lock_file
from runner.util.text import decode, one_line

SUMMARY_SCHEMA = 1
_LOCK_PATIENCE = 1.0
"""Someone who only asks whether a night is running holds the lock for an instant."""


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @classmethod
    def of(cls, corpus: Corpus, named: Path | None = None) -> StateFolder:
        path = (named or corpus.runs / "overnight").resolve()
        overlaps = is_inside(corpus.root, path) or any(
            is_inside(path, part) for part in (corpus.cells, corpus.evidence)
        )
        if overlaps:
            raise UserError(
                f"{path} cannot be the state folder: it overlaps the corpus's own files",
                "give --state-dir a folder of its own",
            )
        return cls(path)

    @property
    def log(self) -> Path:
        return self.path / "night.log"

    @property
    def summary(self) -> Path:
        return self.path / "summary.txt"

    @property
    def is_running(self) -> bool:
        return is_locked(self._lock)

    @property
    def _lock(self) -> Path:
        return self.path / "lock"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            if not self.path.is_dir():
                self.path.mkdir(parents=True, exist_ok=True)
                keep_out_of_git(self.path)
            deadline = time.monotonic() + _LOCK_PATIENCE
            while not (lock := lock_file(self._lock, wait=False)) and time.monotonic() < deadline:
                time.sleep(0.05)
        except OSError as error:
            raise UserError(f"cannot write to {self.path}: {error.strerror}") from error
        if not lock:
            holder = one_line(decode(self._lock.read_bytes()), 20)
            raise UserError(
                f"another night (pid {holder or 'unknown'}) is running in {self.path}",
                "wait for it, end it with `kill`, or use another --state-dir",
            )
        with lock:
            self._lock.write_text(f"{os.getpid()}\n", encoding="utf-8")
            yield

    def journal(self, corpus: Corpus, rehearsed: bool) -> Journal:
        """Rehearsals have their own, so they never skip a paid run or use its budget."""
        folder = self.path / ("rehearsal" if rehearsed else "live")
        if rehearsed:
            return Journal(folder, folder / "runs", Recorder(corpus, folder / "evidence"))
        return Journal(folder, corpus.runs.absolute(), Recorder(corpus))

    def archive(self, *paths: Path) -> Path | None:
        """Move those that exist into a new folder of `archive/`, the first one first."""
        if not (found := [path for path in paths if os.path.lexists(path)]):
            return None
        (archive := self.path / "archive").mkdir(exist_ok=True)
        stamp = time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime())
        folder = Path(tempfile.mkdtemp(prefix=stamp, dir=archive))
        for path in found:
            path.rename(folder / path.name)
        return folder


def find_any_run(corpus: Corpus, written: str) -> RunFolder:
    """`find_run`, among the corpus's runs and those of its rehearsed night."""
    found, errors = [], []
    for runs in (corpus.runs, StateFolder.of(corpus).journal(corpus, rehearsed=True).runs):
        try:
            found.append(find_run(runs, written))
        except UserError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return max(found, key=lambda run: run.run_id.partition("-")[0])
