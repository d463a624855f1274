"""The files of a pty root. The host writes them, and they outlast it."""

from __future__ import annotations

import os

from runner.util import quickjson
from runner.util.errors import UserError
from runner.util.files import read_or_empty, read_regular, write_atomic
from runner.util.locks import is_locked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SCHEMA = 1
RUNNING, EXITED, VANISHED = "running", "exited", "vanished"
LONGEST_ID = 200

_ID_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")
_SUFFIXES = (".json", ".pid", ".events.jsonl", ".screen")
_LARGEST_FILE = 8 << 20


class TerminalRecord:
    """What is known of a terminal on disk. Of its environment, only the `--env` values are."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.id: str = fields["id"]
        self.argv: list[str] = fields["argv"]
        self.cwd: str = fields["cwd"]
        self.name: str | None = fields.get("name")
        self.tags: dict[str, str] = fields.get("tags", {})
        self.saved_env: dict[str, str] = fields.get("saved_env", {})
        self.unset_env: list[str] = fields.get("unset_env", [])
        self.size: list[int] = fields.get("size", [80, 24])
        self.status: str = fields.get("status", RUNNING)
        self.pid: int | None = fields.get("pid")
        self.created_at: str | None = fields.get("created_at")
        self.exit_code: int | None = fields.get("exit_code")
        self.exited_at: str | None = fields.get("exited_at")

    @property
    def command(self) -> str:
        return " ".join(self.argv)

    def relabel(self, changes: object) -> None:
        """Apply a patch of `pty metadata patch`, whole or not at all."""
        if not isinstance(changes, dict) or changes.keys() - {"displayName", "tags"}:
            raise UserError("The patch must be an object with only `displayName` and `tags`.")
        name, tags = changes.get("displayName", self.name), changes.get("tags", {})
        if not isinstance(name, str | None) or name == "":
            raise UserError("`displayName` takes a string that is not empty, or null.")
        if not isinstance(tags, dict) or not all(
            key and isinstance(value, str | None) for key, value in tags.items()
        ):
            raise UserError("`tags` takes an object of names, each with a string or null.")
        self.name = name
        self.tags = {key: value for key, value in (self.tags | tags).items() if value is not None}

    def to_row(self) -> dict[str, object]:
        """A row of `pty list --json`."""
        row: dict[str, object] = {
            "name": self.id,
            "status": self.status,
            "pid": self.pid,
            "command": self.command,
            "cwd": self.cwd,
            "createdAt": self.created_at,
            "exitCode": self.exit_code,
            "exitedAt": self.exited_at,
        }
        optional = {"tags": self.tags, "displayName": self.name}
        return row | {key: value for key, value in optional.items() if value}


class Registry:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = os.path.abspath(root)
        self.socket = os.path.join(self.root, ".host.sock")
        self.lock = os.path.join(self.root, ".host.lock")

    def records(self) -> list[TerminalRecord]:
        """Sorted by id. A terminal whose host died has vanished."""
        names = sorted(os.listdir(self.root)) if os.path.isdir(self.root) else []
        found = [self._load(name[:-5]) for name in names if name.endswith(".json")]
        return self._current([record for record in found if record])

    def get(self, terminal: str) -> TerminalRecord | None:
        record = self._load(terminal) if is_terminal_id(terminal) else None
        return self._current([record])[0] if record else None

    def find(self, reference: str) -> TerminalRecord:
        """By id, or else by display name."""
        if record := self.get(reference):
            return record
        named = [record for record in self.records() if record.name == reference]
        if len(named) > 1:
            ids = ", ".join(record.id for record in named)
            raise UserError(f'Session "{reference}" is ambiguous: use one of the ids {ids}.')
        if not named:
            raise UserError(f'Session "{reference}" not found.')
        return named[0]

    def save(self, record: TerminalRecord) -> None:
        os.makedirs(self.root, exist_ok=True)
        if record.status == RUNNING:
            write_atomic(self.path(record.id, ".pid"), str(record.pid))
        fields = {"schema": SCHEMA, **vars(record)}
        write_atomic(self.path(record.id, ".json"), quickjson.dumps(fields), mode=0o600)
        if record.status != RUNNING:
            self._unlink(record.id, ".pid")

    def log(self, terminal: str, kind: str, at: str, **details: object) -> None:
        event = {"session": terminal, "type": kind, "ts": at, **details}
        with open(self.path(terminal, ".events.jsonl"), "a", encoding="utf-8") as file:
            file.write(quickjson.dumps(event) + "\n")

    def last_screen(self, terminal: str) -> str:
        return read_or_empty(self.path(terminal, ".screen"), _LARGEST_FILE).decode()

    def remove(self, terminal: str) -> None:
        for suffix in _SUFFIXES:
            self._unlink(terminal, suffix)

    def path(self, terminal: str, suffix: str) -> str:
        return os.path.join(self.root, terminal + suffix)

    def _load(self, terminal: str) -> TerminalRecord | None:
        try:
            data = read_regular(self.path(terminal, ".json"), _LARGEST_FILE)
            return TerminalRecord(quickjson.loads(data))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _current(self, records: list[TerminalRecord]) -> list[TerminalRecord]:
        running = [record for record in records if record.status == RUNNING]
        if running and not is_locked(self.lock):
            for record in running:
                record.status = VANISHED
        return records

    def _unlink(self, terminal: str, suffix: str) -> None:
        try:
            os.unlink(self.path(terminal, suffix))
        except FileNotFoundError:
            return


def is_terminal_id(text: str) -> bool:
    return 0 < len(text) <= LONGEST_ID and _ID_LETTERS.issuperset(text)


def default_root() -> str:
    named = os.environ.get("PTY_ROOT") or os.environ.get("PTY_SESSION_DIR")
    return named or os.path.expanduser("~/.local/state/pty")
