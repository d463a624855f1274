"""What moves an st2 corpus over: forwarders in `bin/`, two rules for git and a `cellrun.kdl`."""

import enum
import glob
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.profile import Profile
from runner.evidence.ledger.history import FILE as LEDGER
from runner.evidence.ledger.recorder import ATTRIBUTES, MERGE_BOTH_SIDES
from runner.git.operator import git
from runner.util.files import write_atomic
from runner.util.text import decode

FORWARDERS = {
    "overnight.sh": "overnight",
    "generate-catalog.sh": "catalog",
    "check-corpus.sh": "check",
    "check-no-pii.sh": "check --rule home-path --rule private-token --rule secret",
}

_IGNORED = ".eval-runs/"
_FORWARDER = """\
#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${{CELLRUN:-cellrun}}" {command} --corpus "$(dirname "$0")/.." "$@"
"""


class FileAction(enum.StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    APPEND = "append to"
    KEEP = "keep"


@dataclass(frozen=True)
class FileChange:
    action: FileAction
    path: Path
    content: bytes = b""
    """All of the file, afterwards."""
    added: str = ""
    """The part to show."""
    backup: Path | None = None
    """Where the old file goes, if git could not bring it back."""


def planned_changes(corpus: Corpus, cells: Sequence[Profile]) -> list[FileChange]:
    return [
        *_forwarders(corpus),
        _ignore_entry(corpus),
        _merge_rule(corpus),
        _policy(corpus, cells),
    ]


def apply(change: FileChange) -> None:
    if change.action is FileAction.KEEP:
        return
    change.path.parent.mkdir(exist_ok=True)
    if change.backup:
        change.path.rename(change.backup)
    mode = 0o777 if change.content.startswith(b"#!") else 0o666
    write_atomic(change.path, change.content, mode=mode)


def _forwarders(corpus: Corpus) -> Iterator[FileChange]:
    # cellrun's own checkout has forwarders already, to the launcher beside them.
    has_its_own = (corpus.root / "bin/cellrun").exists()
    for name, command in FORWARDERS.items():
        path, text = corpus.root / "bin" / name, _FORWARDER.format(command=command)
        data, line = text.encode(), text.splitlines()[-1]
        if not os.path.lexists(path):
            yield FileChange(FileAction.CREATE, path, data, line)
        elif has_its_own or (os.access(path, os.X_OK) and path.read_bytes() == data):
            yield FileChange(FileAction.KEEP, path)
        else:
            yield FileChange(FileAction.REPLACE, path, data, line, _backup(path))


def _backup(path: Path) -> Path | None:
    tracked = git(path.parent, "ls-files", "--", path.name)
    if tracked and git(path.parent, "status", "--porcelain", "--", path.name) == "":
        return None
    names = (f"{path.name}.st2{n or ''}" for n in itertools.count())
    return next(free for name in names if not os.path.lexists(free := path.with_name(name)))


def _ignore_entry(corpus: Corpus) -> FileChange:
    def is_it(entry: str) -> bool:
        return entry.strip().strip("/") == ".eval-runs"

    return _with_line(corpus.root / ".gitignore", _IGNORED, is_it)


def _merge_rule(corpus: Corpus) -> FileChange:
    def is_one(entry: str) -> bool:
        return LEDGER in entry and "merge" in entry

    return _with_line(corpus.evidence / ATTRIBUTES, MERGE_BOTH_SIDES, is_one)


def _with_line(path: Path, line: str, does_as_well: Callable[[str], bool]) -> FileChange:
    old = path.read_bytes() if path.exists() else b""
    if any(map(does_as_well, decode(old).splitlines())):
        return FileChange(FileAction.KEEP, path)
    end = b"\r\n" if b"\r\n" in old else b"\n"
    before = end if old and not old.endswith(b"\n") else b""
    action = FileAction.APPEND if path.exists() else FileAction.CREATE
    return FileChange(action, path, old + before + line.encode() + end, line)


def _policy(corpus: Corpus, cells: Sequence[Profile]) -> FileChange:
    if os.path.lexists(corpus.policy_file):
        return FileChange(FileAction.KEEP, corpus.policy_file)
    launches = [launch for cell in cells for launch in cell.launches]
    in_use = {
        "models": {glob.escape(it.model) for it in launches if it.model and "$" not in it.model},
        "efforts": {it.effort for it in launches if it.effort and "$" not in it.effort},
    }
    lines = ["// The policy of this corpus. `cellrun check` holds every launch to it.", "schema 1"]
    for node, words in in_use.items():
        if words:
            quoted = (json.dumps(word, ensure_ascii=False) for word in sorted(words))
            lines.append(" ".join([node, *quoted]))
    text = "\n".join(lines) + "\n"
    return FileChange(FileAction.CREATE, corpus.policy_file, text.encode(), "\n".join(lines[1:]))
