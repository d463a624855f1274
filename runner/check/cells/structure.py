"""A cell is where the runner looks for it, parses, and has the files that it names."""

import functools
import os
import re
import subprocess
from collections.abc import Iterator
from itertools import islice

from runner.cell import probe_files as probes
from runner.cell.load import file_problems
from runner.cell.scan import Role, Script
from runner.check.cells.programs import missing_programs, setup_scripts
from runner.check.fixtures.commit import lost_in_a_commit
from runner.check.problem import Doubt
from runner.check.scanner import MOST_PER_FILE
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.rehearsal.script import read_rehearsal
from runner.spec import shell
from runner.spec.kdl import read_kdl
from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError
from runner.util.text import decode, line_at

_OTHER_SHEBANG = re.compile(r"#!(?![^\n]*\b(?:ba|da)?sh\b)")
_BESIDE = re.compile(r"""\$\(dirname "?\$(?:0|\{BASH_SOURCE(?:\[0\])?\})"?\)/([\w./-]+)""")


def layout(scope: Scope) -> Iterator[SourceError]:
    for folder in scope.cell_folders:
        own = folder / f"{folder.name}.kdl"
        others = [
            path
            for path in scope.tree.below(folder)
            if path.parent == folder and path.suffix == ".kdl" and path != own
            if path.name != "cellrun.kdl" and not path.name.startswith(".")
        ]
        if scope.tree.is_file(own):
            for path in others:
                yield Place(path).error(
                    f"a cell has one KDL file at its top, and this one has {own.name}",
                    "move this file into the fixture, or make it a cell of its own",
                )
        elif others:
            yield Place(others[0]).error(
                f"the cell `{folder.name}` is not declared in {own.name}", "rename this file"
            )
        else:
            yield Place(folder).error(
                f"the cell `{folder.name}` has no {own.name}",
                "write it; or, for shared material, start the folder's name with `_`",
            )


def grammar(scope: Scope) -> Iterator[SourceError]:
    return (each for each in scope.declarations.values() if isinstance(each, SourceError))


def kdl_syntax(subject: Subject) -> Iterator[SourceError]:
    for path in subject.files:
        if path.suffix == ".kdl" and path != subject.cell.path and subject.tree.is_file(path):
            try:
                read_kdl(path)
            except UserError as error:
                problem = placed(error, path)
                # A fixture may hold a broken file for the team to mend, or for a step to refuse.
                kind = Doubt if path in subject.fixture_files else SourceError
                yield kind(problem.place, problem.message, problem.hint)


def shell_syntax(subject: Subject) -> Iterator[SourceError]:
    scripts = [script for script in subject.scan.scripts if not script.grader]
    scripts += setup_scripts(subject.cell)
    known = {script.path for script in scripts}
    for path in subject.files:
        if path.suffix in (".sh", ".bash") and path not in known and subject.tree.is_file(path):
            role = Role.FIXTURE if path in subject.fixture_files else Role.JUDGE
            try:
                scripts.append(Script(role, None, subject.tree.text(path), path))
            except UserError as error:
                problem = placed(error, path)
                yield Doubt(problem.place, problem.message, problem.hint)
    for script in scripts:
        kind = Doubt if script.role is Role.FIXTURE else SourceError
        if not _OTHER_SHEBANG.match(script.text) and (fault := _bash_says(script.text)):
            line = min(fault[0], line_at(script.text, len(script.text.rstrip())))
            hint = "check the quotes, brackets and keywords on this line and above it"
            yield kind(subject.place(script, line), f"bash cannot parse this: {fault[1]}", hint)
        elif script.path.suffix == ".kdl" or subject.cell.is_rehearsal_file(script.path):
            continue
        elif shell.is_misread(script.path.read_bytes()):
            yield kind(Place(script.path), *shell.MISREAD)


def missing_file(subject: Subject) -> Iterator[SourceError]:
    cell = subject.cell
    yield from file_problems(cell)
    if not all(copy.source.is_dir() for copy in cell.copies):
        return
    yield from missing_programs(subject)
    for script in subject.scan.of(Role.JUDGE).scripts:
        for call in shell.calls(script.text) if script.path != cell.path else ():
            beside = _BESIDE.fullmatch(call.script or "")
            if beside and not subject.tree.exists(script.path.parent / beside[1]):
                yield Place(script.path, call.line).error(
                    f"there is no {beside[1]} beside this script", "create it, or correct the name"
                )


def fixture_commit(scope: Scope) -> Iterator[SourceError]:
    """For all cells at once, since git reads the corpus's whole index each time."""
    fixtures = {copy.source for subject in scope.subjects for copy in subject.cell.copies}
    for variant in scope.policy.variants.values():
        if any(variant.is_for(subject.cell.name) for subject in scope.subjects):
            fixtures.update(overlay.source for overlay in variant.overlays)
    return lost_in_a_commit(fixtures, scope.tree)


def rehearsal(subject: Subject) -> tuple[()]:
    read_rehearsal(subject.cell, {})
    return ()


def probe_files(subject: Subject) -> Iterator[SourceError]:
    yield from probes.problems(subject.cell)


def retired_text(subject: Subject) -> Iterator[SourceError]:
    for path in subject.files if subject.policy.retired_text else ():
        try:
            text = "" if "_git" in path.parts else subject.tree.text(path)
        except UserError:
            continue
        for retired in subject.policy.retired_text:
            for found in islice(re.finditer(retired.pattern, text, re.MULTILINE), MOST_PER_FILE):
                place = Place(path, line_at(text, found.start()))
                yield place.error(f"`{found[0][:60]}` is retired", retired.reason)


@functools.cache
def _bash_says(text: str) -> tuple[int, str] | None:
    """Bash itself is the judge of its syntax. With `-n` it runs nothing."""
    done = subprocess.run(
        ["bash", "-O", "extglob", "-n"],
        input=text.encode(errors="replace"),
        capture_output=True,
        env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
        check=False,
    )
    said = decode(done.stderr)
    # It exits 0 after a fault within `[[ ]]`, and only warns of a here-document that never ends.
    found = re.search(r"line (\d+): (?:warning: (?=here-document))?(?!warning)(.*)", said)
    return (int(found[1]), found[2]) if found else (1, said) if done.returncode else None
