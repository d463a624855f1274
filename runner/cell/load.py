"""Loading a cell for a run: its grammar, and every file that it names."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.cell.canonical.members import TeamMember
from runner.cell.grammar.protocol_rules import Reports
from runner.cell.grammar.report_schema import read_schema
from runner.cell.grammar.tests import Tests
from runner.cell.model import REHEARSAL_FOLDERS, Cell, Kickoff, Seat
from runner.cell.parse import parse_cell
from runner.cell.persona import persona_files
from runner.cell.variant import NamedFile
from runner.spec import shell
from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError, nearest
from runner.util.files import is_inside
from runner.util.text import read_text
from runner.util.trees import entries_below

LARGEST_TASK = 1 << 20


def load_cell(
    path: Path, host: str | None = None, built: Sequence[TeamMember] | None = None
) -> Cell:
    """Raises a `UserError` for anything that would make the run pointless."""
    cell = parse_cell(path.absolute(), host, built)
    for problem in file_problems(cell):
        raise problem
    return cell


def kickoff_text(kickoff: Kickoff) -> str:
    return read_text(kickoff.file, LARGEST_TASK) if kickoff.file else kickoff.content


def file_problems(cell: Cell) -> Iterator[SourceError]:
    for copy in cell.copies:
        yield from _fixture_problems(cell, copy)
    if kickoff := cell.kickoff:
        if kickoff.file and not kickoff.file.is_file():
            yield missing("task file", kickoff.file, kickoff.place)
        elif not kickoff_text(kickoff).strip():
            yield kickoff.place.error("the kickoff is empty", "write the task")
    for seat in cell.seats:
        yield from _persona_problems(seat)
    for script, place in judge_scripts(cell):
        if not script.is_file():
            yield missing("judge script", script, place)
    for _, tests in cell.test_judges():
        yield from _tests_problems(cell, tests)
    for rule in cell.rules():
        if isinstance(rule, Reports) and rule.schema:
            yield from _schema_problems(rule.schema, rule.place)


def judge_scripts(cell: Cell, *, by_itself: bool = False) -> Iterator[tuple[Path, Place]]:
    """The files of the cell that its judges run, or only those run with no interpreter named."""
    for _, check in cell.shell_judges():
        for call in shell.calls(check.command):
            if call.program in ("cd", "pushd"):
                break
            if by_itself and call.script != call.words[0]:
                continue
            script = re.sub(r"^\$(SPEC_DIR|\{SPEC_DIR\})/", "", call.script or "")
            if script and not re.search(r"^[/~]|[$`*?<(]", script):
                yield cell.folder / script, check.place


def _persona_problems(seat: Seat) -> Iterator[SourceError]:
    if seat.persona:
        try:
            if not any(text.strip() for text in persona_files(seat).values()):
                yield seat.persona.place.error("the persona is empty", "write it")
        except UserError as error:
            yield placed(error, seat.persona.source)


def _tests_problems(cell: Cell, tests: Tests) -> Iterator[SourceError]:
    """Only in the cell's own folder are they hidden from the team, and in the judges' digest."""
    seen = [*(it.source for it in cell.copies), *(cell.folder / it for it in REHEARSAL_FOLDERS)]
    for named in (*tests.held_out, *tests.lists):
        path, is_folder = named.source, named in tests.held_out
        if not (path.is_dir() if is_folder else path.is_file()):
            yield missing("held-out folder" if is_folder else "list of tests", path, named.place)
            return
        if cell.folder not in Path(os.path.normpath(path)).parents:
            yield named.place.error(
                f"{_shown(named.place, path)} is not below the cell's folder",
                "move it there, or put a link to it there",
            )
        elif any(is_inside(path, folder) for folder in seen):
            yield named.place.error(
                f"the team would see {_shown(named.place, path)}", "move it beside the judges"
            )
    try:
        if not tests.required():
            yield tests.place.error(
                "no test is named, so this judge would always pass",
                'add must-pass "NAME", or must-pass-file with a name on each line',
            )
    except UserError as error:
        yield placed(error, cell.path)


def _schema_problems(path: Path, place: Place) -> Iterator[SourceError]:
    if not path.is_file():
        yield missing("schema", path, place)
        return
    try:
        read_schema(path)
    except UserError as error:
        yield error if isinstance(error, SourceError) else place.error(error.message, error.hint)


def _fixture_problems(cell: Cell, copy: NamedFile) -> Iterator[SourceError]:
    if not copy.source.is_dir():
        yield missing("fixture folder", copy.source, copy.place)
        return
    if cell.seats and is_inside(cell.path, copy.source):
        yield copy.place.error(
            "this would give the team the cell itself, with its judges",
            'keep what the team gets in a folder of its own, such as "./fixture"',
        )
        return
    for link in (Path(entry) for entry in entries_below(copy.source) if entry.is_symlink()):
        if leads_out(link, copy.source):
            yield copy.place.error(
                f"the link {_shown(copy.place, link)} leads out of the fixture, "
                f"to {link.readlink()}",
                "replace it with a copy, or with a relative link that stays inside",
            )


def leads_out(link: Path, fixture: Path) -> bool:
    """A link that leaves and comes back by the fixture's name would not come back in a catalog."""
    target = os.path.normpath(link.parent.relative_to(fixture) / link.readlink())
    return target.split("/")[0] in ("", "..") or not is_inside(link, fixture)


def missing(kind: str, path: Path, place: Place) -> SourceError:
    if path.is_dir() or path.is_file():
        wanted, found = ("file", "folder") if path.is_dir() else ("folder", "file")
        return place.error(f"the {kind} {_shown(place, path)} is a {found}", f"name a {wanted}")
    beside = os.listdir(path.parent) if path.parent.is_dir() else []
    match = nearest(path.name, [name for name in beside if name != path.name])
    hint = f"did you mean `{_shown(place, path.with_name(match))}`?" if match else None
    return place.error(
        f"the {kind} {_shown(place, path)} does not exist",
        hint or "create it, or correct the path, which is relative to this file's folder",
    )


def _shown(place: Place, path: Path) -> str:
    return os.path.relpath(path, place.path.parent)
