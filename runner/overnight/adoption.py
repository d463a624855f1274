"""What moves an st2 corpus over: forwarders in `bin/`, an ignore entry and a `cellrun.kdl`."""

from __future__ import annotations

import enum
import glob
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.report.inventory import Profile
from runner.system.files import write_atomic
from runner.system.git import git

FORWARDERS = {
    "overnight.sh": "overnight",
    "generate-catalog.sh": "catalog",
    "check-corpus.sh": "check",
    "check-no-pii.sh": "check --rule home-path --rule private-token --rule secret",
}

_IGNORED = b".eval-runs/"
_FORWARDER = """\
#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${{CELLRUN:-cellrun}}" {command} --corpus "$(dirname "$0")/.." "$@"
"""


class Action(enum.StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    APPEND = "append to"
    KEEP = "keep"


@dataclass(frozen=True)
class Change:
    action: Action
    path: Path
    content: bytes = b""
    """All of the file, afterwards."""
    added: str = ""
    """The part to show."""
    backup: Path | None = None
    """Where the old file goes, if git could not bring it back."""


def planned_changes(corpus: Corpus, cells: Sequence[Profile]) -> list[Change]:
    return [*_forwarders(corpus), _ignore_entry(corpus), _policy(corpus, cells)]


def apply(change: Change) -> None:
    if change.action is Action.KEEP:
        return
    change.path.parent.mkdir(exist_ok=True)
    if change.backup:
        change.path.rename(change.backup)
    mode = 0o777 if change.content.startswith(b"#!") else 0o666
    write_atomic(change.path, change.content, mode=mode)


def _forwarders(corpus: Corpus) -> Iterator[Change]:
    # cellrun's own checkout has forwarders already, to the launcher beside them.
    has_its_own = (corpus.root / "bin/cellrun").exists()
    for name, command in FORWARDERS.items():
        path, text = corpus.root / "bin" / name, _FORWARDER.format(command=command)
        if not os.path.lexists(path):
            yield Change(Action.CREATE, path, text.encode(), text.splitlines()[-1])
        elif has_its_own or (os.access(path, os.X_OK) and path.read_bytes() == text.encode()):
            yield Change(Action.KEEP, path)
        else:
            yield Change(Action.REPLACE, path, text.encode(), text.splitlines()[-1], _backup(path))


def _backup(path: Path) -> Path | None:
    tracked = git(path.parent, "ls-files", "--", path.name)
    if tracked and git(path.parent, "status", "--porcelain", "--", path.name) == "":
        return None
    names = (f"{path.name}.st2{n or ''}" for n in itertools.count())
    return next(free for name in names if not os.path.lexists(free := path.with_name(name)))


def _ignore_entry(corpus: Corpus) -> Change:
    path = corpus.root / ".gitignore"
    old = path.read_bytes() if path.exists() else b""
    entries = old.decode("utf-8-sig", errors="replace").splitlines()
    if any(entry.strip().strip("/") == ".eval-runs" for entry in entries):
        return Change(Action.KEEP, path)
    end = b"\r\n" if b"\r\n" in old else b"\n"
    before = end if old and not old.endswith(b"\n") else b""
    action = Action.APPEND if path.exists() else Action.CREATE
    return Change(action, path, old + before + _IGNORED + end, _IGNORED.decode())


def _policy(corpus: Corpus, cells: Sequence[Profile]) -> Change:
    if os.path.lexists(corpus.policy_file):
        return Change(Action.KEEP, corpus.policy_file)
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
    return Change(Action.CREATE, corpus.policy_file, text.encode(), "\n".join(lines[1:]))
