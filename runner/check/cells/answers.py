"""Nothing that the team gets gives the answer away."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner.cell.grammar.terms import DRAFT_MARK
from runner.cell.load import judge_scripts
from runner.cell.scan import Role
from runner.check.fixtures.ahead import beyond_head
from runner.check.history import LARGEST_OBJECT, FixtureHistory, blob_ids, git_folders, read_history
from runner.check.problem import Doubt
from runner.check.subject import Subject
from runner.spec.place import Place, SourceError

_SHORTEST_ANSWER = 24
_SCRIPTS = (".sh", ".patch", ".diff")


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
    answers = {name: path for path in secret for name in blob_ids(path)}
    sizes = {_size(path) for path in answers.values()}
    copies = [
        (path, "this is a copy of", answers[name])
        for path in sorted(given)
        if _size(path) in sizes and (name := blob_ids(path)[0]) in answers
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


def draft_task(subject: Subject) -> Iterator[SourceError]:
    task = subject.cell.kickoff.file if subject.cell.kickoff else None
    if task and task.is_file() and DRAFT_MARK in subject.tree.text(task):
        yield Place(task).error(
            "this is drafted from a commit message, and may give the answer away",
            "review it, and then delete the line that marks it",
        )


def git_fixture(subject: Subject) -> Iterator[SourceError]:
    return (each for each in subject.once(_histories).values() if isinstance(each, SourceError))


def git_leftovers(subject: Subject) -> Iterator[SourceError]:
    return beyond_head(git_folders(subject.fixture_files))


def _histories(subject: Subject) -> dict[Path, FixtureHistory | SourceError]:
    found: dict[Path, FixtureHistory | SourceError] = {}
    for folder in git_folders(subject.fixture_files):
        try:
            found[folder] = read_history(folder)
        except SourceError as error:
            found[folder] = error
    return found


def _size(path: Path) -> int:
    size = path.stat().st_size if os.path.isfile(path) else 0
    return size if size <= LARGEST_OBJECT else 0
