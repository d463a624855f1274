"""What moves an st2 corpus over: forwarders in `bin/`, rules for git and a `cellrun.kdl`."""

import enum
import glob
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.authoring import attributes
from runner.authoring.old_checks import OldCheck, old_checks
from runner.cell.corpus import Corpus
from runner.cell.profile import Profile
from runner.evidence.ledger.history import FILE as LEDGER
from runner.evidence.ledger.recorder import ATTRIBUTES, MERGE_BOTH_SIDES
from runner.git.operator import git
from runner.spec.node import kdl_string
from runner.util.files import read_or_empty, write_atomic
from runner.util.text import decode, encoding_of, one_line

FORWARDERS = {
    "overnight.sh": "overnight",
    "generate-catalog.sh": "catalog",
    "check-corpus.sh": "check --own-checks",
    "check-no-pii.sh": "check --rule home-path --rule private-token --rule secret",
}

_IGNORED = ".eval-runs/"
_FORWARDER = """\
#!/bin/sh
# Written by `cellrun init`. Set CELLRUN if cellrun is not on PATH.
exec "${{CELLRUN:-cellrun}}" {command} --corpus "$(dirname "$0")/.." "$@"
"""
_OUR_MARK = b"# Written by `cellrun init`."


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
    """The policy comes first: once a script is replaced, it no longer says what it called."""
    forwarders = list(_forwarders(corpus))
    return [
        _policy(corpus, cells, _checks_called_by(forwarders, corpus)),
        *forwarders,
        _ignore_entry(corpus),
        _merge_rule(corpus),
        _verbatim_rule(corpus),
    ]


def apply(change: FileChange) -> None:
    if change.action is FileAction.KEEP:
        return
    change.path.parent.mkdir(exist_ok=True)
    if change.backup:
        change.path.rename(change.backup)
    mode = 0o777 if change.content.startswith(b"#!") else 0o666
    is_edited = change.action is FileAction.APPEND
    write_atomic(change.path.resolve() if is_edited else change.path, change.content, mode=mode)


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


def _verbatim_rule(corpus: Corpus) -> FileChange:
    path = corpus.root / attributes.FILE
    if not (rule := attributes.missing_rule(corpus.root)):
        return FileChange(FileAction.KEEP, path)
    action = FileAction.APPEND if path.exists() else FileAction.CREATE
    return FileChange(action, path, attributes.with_rule(corpus.root, rule), rule)


def _with_line(path: Path, line: str, does_as_well: Callable[[str], bool]) -> FileChange:
    old = path.read_bytes() if path.exists() else b""
    if any(map(does_as_well, decode(old).splitlines())):
        return FileChange(FileAction.KEEP, path)
    return _appended(path, old, [line])


def _appended(path: Path, old: bytes, lines: Sequence[str]) -> FileChange:
    """In the file's own encoding and line ends."""
    text = decode(old)
    end = "\r\n" if "\r\n" in text else "\n"
    before = end if text and not text.endswith("\n") else ""
    added = (before + "".join(line + end for line in lines)).encode(encoding_of(old))
    action = FileAction.APPEND if path.exists() else FileAction.CREATE
    return FileChange(action, path, old + added, "\n".join(lines))


def _checks_called_by(forwarders: Sequence[FileChange], corpus: Corpus) -> list[OldCheck]:
    scripts = [each.path for each in forwarders]
    found: dict[str, OldCheck] = {}
    replaced = (each.path for each in forwarders if each.action is FileAction.REPLACE)
    for script in (it for it in replaced if _OUR_MARK not in read_or_empty(it, 100)):
        for check in old_checks(corpus.root, script, scripts):
            if check.command not in found or found[check.command].obstacle:
                found[check.command] = check
    return list(found.values())


def _check_lines(checks: Sequence[OldCheck]) -> Iterator[str]:
    if checks:
        yield "// The replaced scripts called these. A night and bin/check-corpus.sh run them."
    for each in sorted(checks, key=lambda each: bool(each.obstacle)):
        node = f"own-check {kdl_string(each.command)}"
        if each.obstacle:
            yield one_line(f"// {node} // from {each.caller}, and off: {each.obstacle}")
        else:
            yield node


def _policy(corpus: Corpus, cells: Sequence[Profile], checks: Sequence[OldCheck]) -> FileChange:
    if os.path.lexists(path := corpus.policy_file):
        old = path.read_bytes() if checks else b""
        if new := [each for each in checks if kdl_string(each.command) not in decode(old)]:
            return _appended(path, old, [*_check_lines(new)])
        return FileChange(FileAction.KEEP, path)
    launches = [launch for cell in cells for launch in cell.launches]
    in_use = {
        "models": {glob.escape(it.model) for it in launches if it.model and "$" not in it.model},
        "efforts": {it.effort for it in launches if it.effort and "$" not in it.effort},
    }
    lines = ["// The policy of this corpus. `cellrun check` holds every launch to it.", "schema 1"]
    for node, words in in_use.items():
        if words:
            lines.append(" ".join([node, *map(kdl_string, sorted(words))]))
    lines += _check_lines(checks)
    text = "\n".join(lines) + "\n"
    return FileChange(FileAction.CREATE, path, text.encode(), "\n".join(lines[1:]))
