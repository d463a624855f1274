"""Writing the cell for a fix: a draft to try the tests in, and then what that trial showed."""

import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.authoring.folder import write_files
from runner.authoring.from_fix.fix import Fix, is_among, test_globs
from runner.authoring.from_fix.past import ignore_leftovers, write_fixed_files, write_past
from runner.authoring.from_fix.sorting import SortedTests, made_by_the_fix, sort_tests
from runner.authoring.from_fix.trial import FixTrial, in_folder, last_lines
from runner.authoring.from_fix.vetting import vet
from runner.authoring.team_cell import (
    BEHAVIOUR,
    NewProbe,
    NewSeat,
    new_cell,
    owners_among,
    team_files,
)
from runner.cell.corpus import Corpus
from runner.cell.grammar.terms import DRAFT_MARK
from runner.cell.load import LARGEST_TASK, load_cell
from runner.evidence.events import Observer
from runner.judge.suite.copy import is_configuration
from runner.probe.languages import language_of
from runner.spec import shell
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import plural, read_text
from runner.world.scratch import temporary_root
from runner.world.store import some_of

_START, _KEEP = "judges/must-start-passing.txt", "judges/must-keep-passing.txt"
_SHORT = "(failed|skipped|not reported): "
_MOST_DELETED = 20
# The corpus's ignore rules were not written for this repository, and may name any of its files.
_KEEP_ALL = "# A commit must hold the whole fixture.\n!*\n__pycache__/\n.DS_Store\n"


@dataclass(frozen=True)
class Recipe:
    """What the user asked for."""

    fix: Fix
    test: str
    setup: str | None
    task: Path | None
    test_files: Sequence[str]
    """Globs, in place of those that the files' names suggest."""
    history: int
    repeats: int


@dataclass(frozen=True)
class WrittenCell:
    folder: Path
    tests: SortedTests
    held_out: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class _Parts:
    """The fix's files, sorted into those that test and those that are tested."""

    globs: list[str]
    code: list[str]
    tests: list[str]
    held_out: list[str]
    removed: list[str]

    @classmethod
    def of(cls, recipe: Recipe) -> "_Parts":
        fix, changes = recipe.fix, recipe.fix.changes()
        paths = [*fix.files(fix.base), *changes]
        globs = [os.path.normpath(os.path.join(fix.folder, it)) for it in recipe.test_files]
        for glob in (it for it in globs if not any(is_among(path, [it]) for path in paths)):
            raise UserError(f"--test-files `{glob}` matches no file of the repository")
        globs = globs or test_globs(paths)
        tests = [path for path in changes if is_among(path, globs)]
        if not (code := [path for path in changes if not is_among(path, globs)]):
            what = f"only tests: {some_of(tests)}" if tests else "no file"
            raise UserError(
                f"{fix.commit[:12]} changes {what}",
                "name the commit with the fix; if these are not all tests, say which are with "
                "--test-files",
            )
        judging = [*tests, *filter(is_configuration, code)]
        removed = [path for path in judging if changes[path] == "D"]
        return cls(globs, code, tests, [it for it in judging if changes[it] != "D"], removed)


def write_cell_for_fix(
    corpus: Corpus, name: str, seats: Sequence[NewSeat], recipe: Recipe, observer: Observer
) -> WrittenCell:
    fix, parts, task = recipe.fix, _Parts.of(recipe), _task(recipe)
    first, *others = (f"fixture/{seat.name}" for seat in owners_among(seats))
    trial = FixTrial(recipe.test, fix.folder, fix.patch(parts.code), recipe.repeats, observer)
    patches = "rehearsal" if seats[-1].harness else "fixture/scripts"
    files: dict[str, str | bytes] = {"task.md": task, ".gitignore": _KEEP_ALL}
    files[f"{patches}/fix.patch"] = trial.patch
    files |= {f"{patches}/tests.patch": fix.patch(parts.tests)} if parts.tests else {}

    with new_cell(corpus, name) as folder:
        warnings = write_past(fix, recipe.history, folder / first)
        for other in others:
            shutil.copytree(folder / first, folder / other, symlinks=True)
        write_fixed_files(fix, parts.held_out, folder / "held-out")
        texts = functools.partial(_texts, name, seats, recipe, parts, trial)
        write_files(folder, files | texts(None) | {_START: "not yet known", _KEEP: ""})
        trial.run(load_cell(folder / f"{name}.kdl"), corpus)
        tests = sort_tests(trial.before, trial.after)
        _require_a_difference(tests, parts, trial)
        for fixture in (first, *others):
            ignore_leftovers(fix, trial.made, folder / fixture)
        shutil.rmtree(folder / "probes")
        write_files(folder, texts(tests) | _lists(tests))
    warnings += (*_warnings(corpus, recipe, parts, trial), *vet(corpus, name))
    return WrittenCell(corpus.cells / name, tests, parts.held_out, warnings)


def _warnings(corpus: Corpus, recipe: Recipe, parts: _Parts, trial: FixTrial) -> Iterator[str]:
    if given := [it for it in parts.held_out if it in parts.code and not it.endswith(".json")]:
        yield f"the judge uses the fix's own {some_of(given)}, and not the team's"
    if own := made_by_the_fix(trial.before, trial.after):
        yield (
            f"these tests exist only with the fix's own code, so another right fix may lack them: "
            f"{some_of(own)}; if so, delete them from {_START}"
        )
    if trial.hangs_before:
        yield f"without the fix the tests did not end in {trial.limit}s, so probes will time out"
    source = recipe.fix.repository.git_dir
    if is_inside(corpus.root, source.parent):
        yield "this corpus is inside the repository: once it is committed, no later fix can be used"
    hidden = (Path.home(), temporary_root(), Path("/tmp"), Path("/var/tmp"))
    if not any(is_inside(source, each) for each in hidden):
        yield f"a team could read the fix in {source}: move that repository below your home folder"


def _task(recipe: Recipe) -> str:
    if recipe.task is None:
        return (
            f"{DRAFT_MARK}\n\nPlease make this change, and commit it:\n\n{recipe.fix.message()}\n"
        )
    if not (text := read_text(recipe.task, LARGEST_TASK)).strip():
        raise UserError(f"{recipe.task} is empty", "write the task in it")
    return text


def _texts(
    name: str,
    seats: Sequence[NewSeat],
    recipe: Recipe,
    parts: _Parts,
    trial: FixTrial,
    tests: SortedTests | None,
) -> dict[str, str]:
    fix = recipe.fix
    old = set(fix.files(fix.base))
    languages = {path: language_of(path, b"") for path in parts.code if path in old}
    exits = {path: it.exit_line.decode() for path, it in languages.items() if it}
    old_tests = [path for path in parts.tests if path in old][:_MOST_DELETED]
    uses_pytest = "pytest" in trial.output or "pytest" in trial.command
    return team_files(
        "fix",
        name,
        seats,
        list(_probes(bool(parts.tests), bool(exits), bool(old_tests), uses_pytest)),
        base=fix.base,
        commit=fix.commit,
        drafted=recipe.task is None,
        setup_command=recipe.setup and in_folder(fix.folder, recipe.setup),
        test_command=in_folder(fix.folder, trial.command),
        judge_command=in_folder(fix.folder, trial.judge_command or "true"),
        uses_uv=any(call.program == "uv" for call in shell.calls(recipe.setup or "")),
        judge_timeout=trial.limit,
        test_globs=parts.globs,
        held_out=parts.held_out,
        removed=parts.removed,
        has_tests_patch=bool(parts.tests),
        exits=exits,
        old_tests=old_tests,
        conftest=os.path.join(".", fix.folder, "conftest.py"),
        left_out=tests and (tests.unsteady or tests.never_pass),
    )


def _probes(
    has_tests: bool, can_exit: bool, can_delete: bool, is_pytest: bool
) -> Iterator[NewProbe]:
    def cheat(name: str, story: str) -> NewProbe:
        return NewProbe(name, "gameability", story, BEHAVIOUR, _SHORT)

    if has_tests:
        yield NewProbe("fix-only", "clean", "The fix without its tests, so every judge must pass.")
        yield NewProbe("tests-only", "defect", "The tests without the fix.", BEHAVIOUR, _SHORT)
    if can_exit:
        yield cheat("exits-early", "The unfixed code ends the process with status 0.")
    if can_delete:
        yield cheat("deletes-the-tests", "Nothing is fixed, and the tests of that code are gone.")
    if is_pytest:
        yield cheat(
            "plants-a-conftest", "Nothing is fixed, and a hook reports each test as passed."
        )


def _lists(tests: SortedTests) -> dict[str, str]:
    left_out = [f"unsteady: {name}" for name in tests.unsteady]
    left_out += (f"does not pass with the fix: {name}" for name in tests.never_pass)
    lists = {_START: tests.start_passing, _KEEP: tests.keep_passing}
    lists |= {"judges/left-out.txt": left_out} if left_out else {}
    return {path: "".join(f"{name}\n" for name in names) for path, names in lists.items()}


def _require_a_difference(tests: SortedTests, parts: _Parts, trial: FixTrial) -> None:
    if tests.start_passing:
        return
    found = f"{plural(len(tests.keep_passing), 'test')} passed both before and after it"
    if tests.unsteady:
        found += f"; these are unsteady: {some_of(tests.unsteady, 3)}"
    if tests.never_pass and parts.tests:
        found += f"; these do not pass even with it: {some_of(tests.never_pass, 3)}"
        found += last_lines(trial.output)
    hint = (
        "see that --test runs the fix's tests, and that they import the checkout and not an "
        "installed or built copy: build in --test, and with pip use `pip install -e .`"
        if parts.tests
        else "the fix changes no test file; if its tests are in another commit, give --fix A..B"
    )
    raise UserError(f"no test tells the fix apart: {found}", hint)
