"""Tasks without a terminal.

A task's record is `<task id>.pid`, as in st2. Beside it, `.<task id>.owner` says which catalog
started it and when, so that neither a reused pid nor another catalog's task is taken for it.
"""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from runner.daemon.catalog import CatalogTarget
from runner.daemon.locking import turn
from runner.daemon.reconcile import Observed
from runner.sandbox import processes
from runner.sandbox.systemd import in_scope
from runner.spec.agent import TaskKind
from runner.util import quickjson
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import read_or_empty, write_atomic

SCHEMA = 1


@dataclass(frozen=True)
class _Owner:
    catalog: str
    pid: int
    birth: str | None


class Execs:
    def __init__(self, target: CatalogTarget) -> None:
        self._catalog = os.path.realpath(target.root)
        self._logs = target.root / "logs"
        self._shared = target.state_home / "st2" / target.host / "exec"
        self._private = self._shared / hashlib.sha256(os.fsencode(self._catalog)).hexdigest()[:16]

    def observe(self, task: str) -> Observed | None:
        if not os.path.lexists(record := self._record(task)):
            return None
        owner = _read_owner(record)
        named = _read_pid(record)
        pid = named or (owner.pid if owner else None)
        if owner and owner.pid == pid:
            alive, dated = processes.birth(owner.pid) == owner.birth, _owner_file(record)
        else:
            alive, dated = bool(pid and processes.could_be_named_in(pid, record)), record
        doubt = None if named else f"its record {record} is corrupt"
        if named and not alive and processes.birth(named):
            doubt = f"its pid {named} now belongs to another process"
        try:
            created_at = iso_time(dated.lstat().st_mtime, milliseconds=True)
        except FileNotFoundError:
            return None
        return Observed(TaskKind.EXEC, alive, pid, created_at, doubt=doubt)

    def launch(self, task: str, argv: list[str], cwd: Path, env: Mapping[str, str]) -> None:
        if not cwd.is_dir():
            raise UserError(f"{cwd} is not a folder")
        program = str(cwd / argv[0]) if "/" in argv[0] else argv[0]
        if not shutil.which(program, path=env.get("PATH", os.defpath)):
            raise UserError(f"command not found: {argv[0]}")
        for folder in (self._shared, self._logs):
            folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.replace(log := self._logs / f"{task}.log", f"{log}.1")
        command = in_scope(f"st2-{task}", argv)
        # Two catalogs take turns here, so that only one of them gets the usual record.
        with turn(self._shared), log.open("ab") as output:
            (record := self._record(task)).parent.mkdir(exist_ok=True)
            try:
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=cwd,
                    env=env,
                    start_new_session=True,
                    # The child writes its own record while it still shares the catalog's turn.
                    # So if we are killed, the next pass finds it either recorded or not begun.
                    preexec_fn=lambda: self._write_record(record),  # noqa: PLW1509
                )
            except subprocess.SubprocessError:
                raise UserError(f"its record {record} cannot be written") from None
        # The task outlives this object, which must not wait for it.
        child.returncode = 0

    def forget(self, task: str, *, logs: bool) -> None:
        record = self._record(task)
        files = [self._logs / f"{task}.log", self._logs / f"{task}.log.1"] if logs else []
        for path in (*files, record, _owner_file(record)):
            path.unlink(missing_ok=True)

    def _record(self, task: str) -> Path:
        """The usual place, unless a task of another catalog, with the same id, is there."""
        usual, private = (folder / f"{task}.pid" for folder in (self._shared, self._private))
        owner = _read_owner(usual)
        taken = owner and owner.catalog != self._catalog and os.path.isdir(owner.catalog)
        return private if taken or private.exists() else usual

    def _write_record(self, record: Path) -> None:
        owner = _Owner(self._catalog, os.getpid(), processes.birth(os.getpid()))
        write_atomic(_owner_file(record), json.dumps({"schema": SCHEMA, **asdict(owner)}))
        write_atomic(record, str(owner.pid))


def _read_pid(record: Path) -> int | None:
    """A newer st2 writes its record as JSON."""
    match quickjson.object_in(read_or_empty(record, 1 << 16)):
        case {"pid": int(pid)} if 1 < pid < 1 << 31:
            return pid
    return processes.read_pid(record)


def _owner_file(record: Path) -> Path:
    return record.with_name(f".{record.stem}.owner")


def _read_owner(record: Path) -> _Owner | None:
    match quickjson.object_in(read_or_empty(_owner_file(record), 1 << 16)):
        case {"schema": 1, "catalog": str(catalog), "pid": int(pid), "birth": str(birth)}:
            return _Owner(catalog, pid, birth)
    return None
