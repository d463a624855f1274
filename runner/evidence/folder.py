"""A run's folder, and finding one from what the user typed."""

import glob
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.util import codec
from runner.util.errors import UserError
from runner.util.locks import is_locked

_RUN_ID = re.compile(r"\d{8}T\d{6}Z-(.+)-[0-9a-f]{6}")


@dataclass(frozen=True)
class Origin:
    """Where a run's world stood, and what is needed to judge it again."""

    catalog: str
    cell_file: str
    pid: int
    step_exits: Mapping[str, int] = field(default_factory=dict)
    schema: int = 1
    altered: str = ""
    """How the stored world differs from the one that was judged, if it does."""
    setups: tuple[str, ...] = ()
    """The results in the cache of setups that its world links to."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def run_id(self) -> str:
        return self.path.name

    @property
    def cell(self) -> str:
        return _RUN_ID.sub(r"\1", self.run_id)

    @property
    def receipt(self) -> Path:
        return self.path / "receipt.json"

    @property
    def origin_file(self) -> Path:
        return self.path / "origin.json"

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def messages(self) -> Path:
        return self.path / "bus.jsonl"

    @property
    def recordings(self) -> Path:
        return self.path / "terminals"

    @property
    def judge_output(self) -> Path:
        return self.path / "judges"

    @property
    def setup_output(self) -> Path:
        return self.path / "setups"

    @property
    def transcripts(self) -> Path:
        return self.path / "transcripts"

    @property
    def world(self) -> Path:
        """The catalog as it stood before the first judge. It exists only when it is complete."""
        return self.path / "world"

    @property
    def start(self) -> Path:
        """The catalog as the team found it, if the request asked for that."""
        return self.path / "start"

    @property
    def refused_hosts(self) -> Path:
        return self.path / "refused-hosts.txt"

    def earlier_world(self) -> Path | None:
        """The latest that another run of the same cell has stored."""
        return max(self.path.parent.glob(f"*Z-{glob.escape(self.cell)}-??????/world"), default=None)

    @property
    def is_elsewhere(self) -> bool:
        """A cluster's worker has it, and only its events have come so far."""
        return self.events.exists() and not self.origin_file.exists()

    @property
    def why_no_world(self) -> str:
        if self.is_running:
            return "it is still running"
        if self.is_elsewhere:
            return "it has not come home from its worker; resuming the night fetches what is there"
        was_judged = self.judge_output.exists() and self.receipt.exists()
        return (
            "it could not be stored: see its notices" if was_judged else "it ended before judging"
        )

    @property
    def is_running(self) -> bool:
        return is_locked(self.path)

    @property
    def scratch_root(self) -> Path:
        """The folder that held its catalog. A stored world works only at its old path."""
        return Path(self.origin().catalog).parent

    def origin(self) -> Origin:
        return codec.read(Origin, self.origin_file, "a run's origin", Origin.schema)

    def write_origin(self, origin: Origin) -> None:
        codec.write(self.origin_file, origin)


def new_run_id(cell: str) -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{cell}-{os.urandom(3).hex()}"


def run_folders(runs: Path) -> list[RunFolder]:
    """Oldest first."""
    found = [path for path in runs.glob("*Z-*") if _RUN_ID.fullmatch(path.name)]
    return [RunFolder(path) for path in sorted(found, key=_start_order)]


def find_run(runs: Path, written: str) -> RunFolder:
    """By run id, a unique prefix of one, a cell's name (its latest run), `last`, or a path."""
    if "/" in written and Path(written, "origin.json").is_file():
        return RunFolder(Path(written).resolve())
    folders = run_folders(runs)
    if latest := [each for each in folders if written in ("last", each.cell, each.run_id)]:
        return latest[-1]
    matches = [each for each in folders if each.run_id.startswith(written)]
    if len(matches) > 1:
        ids = ", ".join(each.run_id for each in matches[-3:])
        raise UserError(f"`{written}` starts {len(matches)} run ids", f"say more of one: {ids}")
    if not matches:
        raise UserError(f"there is no run `{written}` in {runs}", "give a run id, a cell or `last`")
    return matches[0]


def _start_order(path: Path) -> tuple[str, int]:
    try:
        return path.name[:16], (path / "origin.json").stat().st_mtime_ns
    except OSError:
        return path.name[:16], 0
