"""Adding to an evidence folder: first the receipt, then its row, each once and each synced."""

import contextlib
import mmap
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder
from runner.evidence.ledger import history, tsv
from runner.evidence.ledger.row import COLUMNS, fields_of, receipt_path
from runner.evidence.receipt import Receipt, read_receipt
from runner.evidence.verdict import Mode
from runner.util import codec
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.locks import lock_folder
from runner.util.python import PACKAGE
from runner.util.text import encoding_of, one_line

ATTRIBUTES = ".gitattributes"
MERGE_BOTH_SIDES = f"/{history.FILE} merge=union"
"""With it, git keeps the rows that two branches have both added to the ledger."""

_STARTS_A_PATH = r"(?:(?<![\w.])|(?<=[0-9]m))"
"""Where no name ends, or where a terminal's colour code does."""
_ANY_HOME = _STARTS_A_PATH + r"/(?:home|Users)/[^/\s\"':]+"


@dataclass(frozen=True)
class Recorder:
    corpus: Corpus
    rehearsals: Path | None = None
    """A folder for rehearsals' evidence, to keep in place of the corpus's."""

    @property
    def folder(self) -> Path:
        return self.rehearsals or self.corpus.evidence

    @property
    def receipts(self) -> Path:
        return self.folder / "receipts"

    @property
    def ledger_file(self) -> Path:
        return self.folder / history.FILE

    def record(self, receipt: Receipt, run: RunFolder) -> None:
        """Doing it again changes nothing, so whoever finds it unfinished may."""
        if not self._belongs(receipt):
            raise ValueError(f"{receipt.run_id} does not belong in {self.folder}")
        self.receipts.mkdir(parents=True, exist_ok=True)
        with lock_folder(self.folder):
            if not (path := self.receipts / f"{receipt.run_id}.json").exists():
                (stored := portable(receipt, machine_folders(self.corpus, run))).write(path)
                # A row is written after its receipt, so this run has none to look for.
                header = tsv.Table(self.ledger_file, COLUMNS).read_header()
                if header and not _torn_end(self.ledger_file, header):
                    _append(self.ledger_file, header, stored)
                    return
            self._complete()

    def repair(self) -> list[str]:
        """Finish what a killed writer began. Returns what was done, in words."""
        if not self.folder.is_dir():
            return []
        with lock_folder(self.folder):
            for folder in (self.folder, self.receipts):
                for leftover in folder.glob(".*.tmp-*-*"):
                    leftover.unlink()
            return self._complete()

    def _belongs(self, receipt: Receipt) -> bool:
        return (receipt.mode is Mode.LIVE) == (self.rehearsals is None) and not receipt.regrade_of

    def _complete(self) -> list[str]:
        """Give every receipt its row."""
        path = self.ledger_file
        torn = _trim(path)
        notes = [f"removed a torn last line of {path.name}: {torn}"] if torn else []
        table = tsv.Table(path, COLUMNS)
        known = {fields[0] for _, fields in table.records()}
        if table.problems and not table.header:
            raise table.problems[-1]
        # A run on a line that cannot be read has a row all the same, for its owner to mend.
        unread = "".join(table.unread)
        missing = [each for each in self._receipts_besides(known) if each.run_id not in unread]
        if missing and not table.header:
            self._start_ledger()
        for receipt in sorted(missing, key=lambda each: (each.completed_at, each.run_id)):
            _append(path, table.header or COLUMNS, receipt)
            notes.append(f"added the missing row of {receipt.run_id} to {path.name}")
        return notes

    def _start_ledger(self) -> None:
        if not self.rehearsals and not os.path.lexists(attributes := self.folder / ATTRIBUTES):
            write_atomic(attributes, f"{MERGE_BOTH_SIDES}\n")
        write_atomic(self.ledger_file, f"{tsv.join(COLUMNS)}\n", sync=True)

    def _receipts_besides(self, known: set[str]) -> Iterator[Receipt]:
        """A corpus that came from st2 may keep other JSON here."""
        for path in self.receipts.glob("*.json"):
            if path.stem not in known:
                with contextlib.suppress(UserError):
                    receipt = read_receipt(path)
                    if receipt.run_id == path.stem and self._belongs(receipt):
                        yield receipt


def _torn_end(path: Path, header: Sequence[str]) -> tuple[int, str] | None:
    """Where a last line that its writer did not finish starts, and its text."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        encoding = encoding_of(data[:4])
        newline = "\n".encode(encoding)
        if (found := data.rfind(newline)) < 0:
            return None
        start = found + len(newline)
        unended = data[start:]
    text = unended.decode(encoding, errors="ignore")
    ends_within_a_character = len(unended) % len(newline)
    return (start, text) if ends_within_a_character or _is_torn(text, header) else None


def _trim(path: Path) -> str | None:
    """Cut off a torn last line, and return it."""
    header = tsv.Table(path, COLUMNS).read_header()
    if not (torn := header and _torn_end(path, header)):
        return None
    start, text = torn
    with path.open("r+b") as file:
        file.truncate(start)
        os.fsync(file.fileno())
    return one_line(text, 4000) or "(blank)"


def _is_torn(unended: str, header: Sequence[str]) -> bool:
    """An editor also leaves the last line without its end, but leaves it whole."""
    fields, needed = unended.split("\t"), max(map(header.index, COLUMNS)) + 1
    if len(fields) != needed:
        return len(fields) < needed and bool(unended.strip())
    named = dict(zip(header, fields, strict=False))
    written, expected = named["receipt"], receipt_path(named["run_id"])
    if header[needed - 1] == "receipt":
        return written != expected and expected.startswith(written)
    if header[needed - 1] == "run_id":
        return written != expected and written.startswith(expected.removesuffix(".json"))
    return not fields[-1]


def _append(path: Path, header: Sequence[str], receipt: Receipt) -> None:
    """In the encoding and the line ends that the file was last saved with."""
    fields = fields_of(receipt)
    line = tsv.join(fields.get(name, "") for name in header)
    with path.open("a+b") as file:
        file.seek(0)
        start = file.read(4096)
        encoding = encoding_of(start)
        end = "\r\n" if "\r\n".encode(encoding) in start else "\n"
        newline = "\n".encode(encoding)
        file.seek(-len(newline), os.SEEK_END)
        before = "" if file.read() == newline else end
        file.write(f"{before}{line}{end}".encode(encoding))
        file.flush()
        os.fsync(file.fileno())


def machine_folders(corpus: Corpus, run: RunFolder) -> dict[str, str]:
    """Each folder that a run's output may name, with the word that stands for it."""
    named = [
        (os.path.expanduser("~"), "~"),
        (tempfile.gettempdir(), "$TMPDIR"),
        (sys.base_prefix, "$PYTHON"),
        (sys.prefix, "$PYTHON"),
        (os.path.dirname(PACKAGE), "$CELLRUN"),
        (str(corpus.root), "$CORPUS"),
        (str(run.path.parent), "$RUNS"),
    ]
    with contextlib.suppress(UserError):
        catalog = Path(run.origin().catalog)
        named += [(str(catalog.parent), "$SCRATCH"), (str(catalog), "$CATALOG")]
    return {
        spelling: word
        for folder, word in named
        for spelling in (folder.rstrip("/"), os.path.realpath(folder))
        if spelling.startswith("/") and spelling not in ("/", "/usr", "/usr/local")
    }


def portable(receipt: Receipt, folders: Mapping[str, str]) -> Receipt:
    """The last screen goes: a terminal wraps paths, and a login dialog shows an account."""
    longest_first = sorted(folders, key=len, reverse=True)
    # A folder as short as /tmp is also the end of many relative paths.
    known = [
        rf"{_STARTS_A_PATH if folder.count('/') == 1 else ''}{re.escape(folder)}(?![\w-])"
        for folder in longest_first
    ]
    pattern = re.compile("|".join([*known, _ANY_HOME]))
    data = codec.encode(replace(receipt, catalog=None, last_screen=None))
    cleaned = _each_text(data, lambda text: pattern.sub(lambda at: folders.get(at[0], "~"), text))
    return codec.decode(Receipt, cleaned)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
