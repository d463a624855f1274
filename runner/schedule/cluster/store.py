"""A worker's own folder. It outlasts the worker, so a run's result waits there for its night."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from runner.bus.directory import state_home
from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder
from runner.schedule.cluster import parcels
from runner.util.errors import UserError
from runner.util.files import remove_tree, write_new

FOLDER = "CELLRUN_WORKER_DIR"

_CLAIMS_LAST = 30 * 24 * 3600


@dataclass(frozen=True)
class Parcel:
    name: str
    size: int
    lacks: str = ""
    """Why it holds no stored world, if the run has one."""


@dataclass(frozen=True)
class WorkerStore:
    """It is laid out as a corpus without cells, so `report` and `clean` work in it."""

    root: Path

    @classmethod
    def here(cls) -> WorkerStore:
        store = cls(Path(os.environ.get(FOLDER) or Path(state_home(), "cellrun/worker")).resolve())
        store.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (Corpus(store.root).cells, store.runs, store._claims, store._parcels):
            folder.mkdir(exist_ok=True)
        return store

    @property
    def runs(self) -> Path:
        return Corpus(self.root).runs

    @property
    def _claims(self) -> Path:
        return self.root / "claims"

    @property
    def _parcels(self) -> Path:
        return self.root / "parcels"

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / run_id)

    def claim(self, run_id: str) -> bool:
        """True only the first time, whatever has crashed since."""
        try:
            write_new(self._claims / run_id, b"", sync=True)
        except FileExistsError:
            return False
        return True

    def was_claimed(self, run_id: str) -> bool:
        return (self._claims / run_id).exists()

    def snapshot_parcel(self, run_id: str) -> Path:
        return self._parcels / f"{run_id}.snapshot"

    def put(self, run_id: str, offset: int, piece: bytes) -> None:
        (parcel := self.snapshot_parcel(run_id)).touch()
        with parcel.open("r+b") as file:
            file.seek(offset)
            file.write(piece)

    def pack(self, run_id: str) -> Parcel | None:
        """Without a receipt, only its events and origin go: the rest may not be redacted yet."""
        if not (run := self.run(run_id)).events.exists():
            return None
        descriptor, name = tempfile.mkstemp(prefix=f"{run_id}.", dir=self._parcels)
        os.close(descriptor)
        parcel = Path(name)
        names = set(os.listdir(run.path))
        if not run.receipt.exists():
            names &= {run.events.name, run.origin_file.name}
        try:
            return Parcel(parcel.name, parcels.pack(run.path, parcel, names))
        except (OSError, UserError) as error:
            size = parcels.pack(run.path, parcel, names - {run.world.name})
            return Parcel(parcel.name, size, f"{error}; it stays in {run.path}")

    def get(self, name: str, offset: int) -> bytes:
        with (self._parcels / name).open("rb") as file:
            file.seek(offset)
            return file.read(parcels.PIECE)

    def release(self, run_id: str, *, keep: bool) -> None:
        """The night has it. Its claim stays."""
        for path in (it for it in self._parcels.iterdir() if it.stem == run_id):
            path.unlink(missing_ok=True)
        if not keep:
            remove_tree(self.run(run_id).path)

    def prune(self) -> None:
        """Runs are never pruned: each may be a paid result that no night has collected."""
        for path in (*self._claims.iterdir(), *self._parcels.iterdir()):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _CLAIMS_LAST:
                    path.unlink()
