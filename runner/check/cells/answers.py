"""Nothing that the team gets gives the answer away."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from runner.cell.load import judge_scripts
from runner.cell.scan import Role
from runner.check.history import LARGEST_OBJECT, FixtureHistory, git_folders, read_history
from runner.check.problem import Doubt, place_of
from runner.check.subject import Subject
from runner.spec.place import Place, SourceError
from runner.util.text import decode, plural

_SHORTEST_ANSWER = 24
_SCRIPTS = (".sh", ".patch", ".diff")
_FREEZE = "freeze the repository again with `cellrun freeze`"


def answer_leak(subject: Subject) -> Iterator[SourceError]:
    cell, given = subject.cell, subject.fixture_files
    if not cell.seats:
        return
    run = {Path(os.path.normpath(script)) for script, _ in judge_scripts(cell)}
    judging = run | {script.path for script in subject.scan.of(Role.JUDGE).scripts}
    judges = {
        *run,
        *(path for path in subject.files if path.is_relative_to(cell.folder / "judges")),
    }
    held_out = [path for path in subject.files if path in judges or cell.is_rehearsal_file(path)]
    for path in given.intersection(held_out):
        kind = SourceError if path not in run or "judges" in path.parts else Doubt
        hint = "keep it in judges/ or rehearsal/, and `copy` neither"
        yield kind(Place(path), "the team gets this file, which it is judged or rehearsed by", hint)
    secret = (path for path in held_out if path not in given and _size(path) >= _SHORTEST_ANSWER)
    answers = {name: path for path in secret for name in _blob_ids(path)}
    sizes = {_size(path) for path in answers.values()}
    copies = [
        (path, "this is a copy of", answers[name])
        for path in sorted(given)
        if _size(path) in sizes and (name := _blob_ids(path)[0]) in answers
    ]
    present = {original for _, _, original in copies}
    for folder, history in subject.once(_histories).items():
        for name in (
            answers.keys() & history.kinds.keys() if isinstance(history, FixtureHistory) else ()
        ):
            if answers[name] not in present:
                copies.append((folder, "its history holds a copy of", answers[name]))
    for path, verb, original in copies:
        # A judge may keep a clean copy of what the team can see, to tell whether it was changed.
        kind = SourceError if original in judging or original.suffix in _SCRIPTS else Doubt
        if not original.is_relative_to(cell.folder / "probes"):
            shown = os.path.relpath(original, cell.folder)
            yield kind(Place(path), f"{verb} {shown}", "take it out of what the team gets")


def git_fixture(subject: Subject) -> Iterator[SourceError]:
    return (each for each in subject.once(_histories).values() if isinstance(each, SourceError))


def git_leftovers(subject: Subject) -> Iterator[SourceError]:
    for folder, history in subject.once(_histories).items():
        if not isinstance(history, FixtureHistory):
            continue
        commits = (name for name, kind in history.kinds.items() if kind == "commit")
        if lost := sorted(name for name in commits if name not in history.reachable):
            yield Place(folder).error(
                f"`git fsck` would show {plural(len(lost), 'unreachable commit')}: {lost[0][:10]}",
                _FREEZE,
            )
        if "refs/stash" in history.refs:
            loose, packed = folder / "refs/stash", folder / "packed-refs"
            is_loose = loose.exists()
            place = (
                Place(loose)
                if is_loose
                else place_of(packed, decode(packed.read_bytes()), "refs/stash")
            )
            yield place.error("`git stash list` would show a stash", _FREEZE)
        if logs := [path for path in subject.tree.below(folder / "logs") if _size(path)]:
            yield Place(logs[0]).error("`git reflog` would show how this was made", _FREEZE)


def _histories(subject: Subject) -> dict[Path, FixtureHistory | SourceError]:
    found: dict[Path, FixtureHistory | SourceError] = {}
    for folder in git_folders(subject.fixture_files):
        try:
            found[folder] = read_history(folder)
        except SourceError as error:
            found[folder] = error
    return found


def _blob_ids(path: Path) -> list[str]:
    data = path.read_bytes()
    blob = b"blob %d\0%s" % (len(data), data)
    return [hashlib.new(h, blob, usedforsecurity=False).hexdigest() for h in ("sha1", "sha256")]


def _size(path: Path) -> int:
    size = path.stat().st_size if os.path.isfile(path) else 0
    return size if size <= LARGEST_OBJECT else 0
